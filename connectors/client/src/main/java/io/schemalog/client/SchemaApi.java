package io.schemalog.client;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import java.util.stream.Stream;

/** Subjects and their schemas. A version is a number such as "2", a label such as "1.0", or "latest". */
public final class SchemaApi {
    private static final Route SUBJECTS = Route.of("/v1/subjects");

    private final Http http;

    SchemaApi(Http http) {
        this.http = http;
    }

    /** {@code format} is AVRO, JSON or PROTOBUF. {@code text} is what was posted, and is null in a list. */
    public record Version(String subject, int version, String label, int id, String format, String text) {}

    public record Conversion(String format, String text, List<Loss> losses) {}

    public record Loss(String path, String message) {}

    /** The latest version of each subject whose name starts with {@code prefix}. */
    public Stream<Version> subjects(String prefix) {
        return http.pages(SUBJECTS.with("prefix", prefix), "subjects")
                .map(subject -> Json.read(subject.path("latest"), Version.class));
    }

    /** Oldest first. */
    public Stream<Version> versions(String subject) {
        return http.pages(versionsOf(subject), "versions").map(each -> Json.read(each, Version.class));
    }

    public Version get(String subject, String version) {
        return Json.read(http.get(versionsOf(subject).slash(version)), Version.class);
    }

    /** The canonical text of the schema that a framed record names. */
    public String byId(int id) {
        return http.get(Route.of("/schemas/ids").slash(id)).path("schema").asText();
    }

    /** An Avro schema with the schemas that it refers to written into it. */
    public String resolved(String subject, String version) {
        Route route = Route.of("/subjects")
                .slash(subject)
                .slash("versions")
                .slash(version)
                .with("format", "resolved");
        return http.get(route).path("schema").asText();
    }

    /** The schema in another format, with what that format cannot carry. */
    public Conversion convert(String subject, String version, String to) {
        Route route = versionsOf(subject).slash(version).slash("convert").with("to", to);
        return Json.read(http.get(route), Conversion.class);
    }

    /** Returns the schema's id. Registering a schema again changes nothing. */
    public int register(String subject, String format, String text) {
        JsonNode body = Json.object().put("schemaType", format).put("schema", text);
        return http.send("POST", Route.of("/subjects").slash(subject).slash("versions"), body)
                .path("id")
                .asInt();
    }

    private static Route versionsOf(String subject) {
        return SUBJECTS.slash(subject).slash("versions");
    }
}
