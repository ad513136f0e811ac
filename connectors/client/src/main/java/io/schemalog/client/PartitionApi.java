package io.schemalog.client;

import java.util.Map;
import java.util.stream.Stream;

/** The partitions of a table. A spec maps partition columns to their values. */
public final class PartitionApi {
    private final Http http;

    PartitionApi(Http http) {
        this.http = http;
    }

    public record Partition(Map<String, String> spec, Map<String, String> properties, String comment) {}

    /** Those that have the values of {@code partialSpec}, which may be empty. */
    public Stream<Partition> list(Name table, Map<String, String> partialSpec) {
        return http.pages(route(table, "partitions", partialSpec), "partitions")
                .map(each -> Json.read(each, Partition.class));
    }

    public Partition get(Name table, Map<String, String> spec) {
        return Json.read(http.get(route(table, "partition", spec)), Partition.class);
    }

    public void create(Name table, Partition partition) {
        http.send("POST", route(table, "partitions", null), Json.object(partition));
    }

    public void replace(Name table, Partition partition) {
        http.send(
                "PUT",
                route(table, "partition", partition.spec()),
                Json.object(partition).without("spec"));
    }

    public void drop(Name table, Map<String, String> spec) {
        http.send("DELETE", route(table, "partition", spec), null);
    }

    static Route route(Name table, String leaf, Map<String, String> spec) {
        return TableApi.TABLES.slash(table).slash(leaf).with("spec", spec == null ? null : Json.object(spec));
    }
}
