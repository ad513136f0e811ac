package io.schemalog.client;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;
import java.util.Map;

/** Functions, or models: each kind has names of its own. */
public final class RoutineApi {
    private static final Route ROUTINES = Route.of("/v1/routines");

    private final Http http;
    private final String kind;

    RoutineApi(Http http, String kind) {
        this.http = http;
        this.kind = kind;
    }

    /** {@code definition} is any JSON that the engine which runs it needs. */
    public record Routine(String comment, Map<String, String> options, Map<String, Object> definition) {}

    public List<Name> list(Name namespace) {
        JsonNode listed = http.get(ROUTINES.with("namespace", namespace).with("kind", kind));
        return listed.path("routines").valueStream().map(Name::in).toList();
    }

    public Routine get(Name name) {
        return Json.read(http.get(route(name).with("secrets", true)), Routine.class);
    }

    public void create(Name name, Routine routine) {
        http.send("POST", ROUTINES.slash(kind), Json.object(routine).put("name", name.toString()));
    }

    public void replace(Name name, Routine routine) {
        http.send("PUT", route(name), Json.object(routine));
    }

    public void rename(Name name, Name to) {
        http.send("POST", route(name).slash("rename"), Json.object().put("to", to.toString()));
    }

    public void drop(Name name) {
        http.send("DELETE", route(name), null);
    }

    private Route route(Name name) {
        return ROUTINES.slash(kind).slash(name);
    }
}
