package io.schemalog.client;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import java.util.Map;

/** Catalogs and their namespaces. Secret properties come in the clear to a caller who may read them. */
public final class NamespaceApi {
    private static final Route NAMESPACES = Route.of("/v1/namespaces");

    private final Http http;

    NamespaceApi(Http http) {
        this.http = http;
    }

    public record Namespace(String comment, Map<String, String> properties) {}

    public List<Name> catalogs() {
        JsonNode listed = http.get(Route.of("/v1/catalogs")).path("catalogs");
        return listed.valueStream()
                .map(each -> Name.of(each.path("name").asText()))
                .toList();
    }

    /** Every namespace under a catalog or a namespace, at any depth. */
    public List<Name> list(Name parent) {
        JsonNode listed = http.get(NAMESPACES.with("parent", parent).with("recursive", true));
        return listed.path("namespaces").valueStream().map(Name::in).toList();
    }

    public Namespace get(Name name) {
        return Json.read(http.get(NAMESPACES.slash(name).with("secrets", true)), Namespace.class);
    }

    public void create(Name name, Namespace namespace) {
        http.send("POST", NAMESPACES, Json.object(namespace).put("name", name.toString()));
    }

    public void replace(Name name, Namespace namespace) {
        http.send("PUT", NAMESPACES.slash(name), Json.object(namespace));
    }

    public void drop(Name name, boolean cascade) {
        http.send("DELETE", NAMESPACES.slash(name).with("cascade", cascade), null);
    }
}
