package io.schemalog.client;

import com.fasterxml.jackson.annotation.JsonProperty;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/**
 * What one version of a table, view or materialized table holds. Any part may be null.
 *
 * @param engine what only a query engine understands, such as watermarks
 */
public record TableDefinition(
        Kind kind,
        String comment,
        List<Column> columns,
        List<String> primaryKey,
        List<String> partitionBy,
        Map<String, String> options,
        String query,
        String expandedQuery,
        List<Part> engine) {

    public TableDefinition {
        kind = Objects.requireNonNullElse(kind, Kind.TABLE);
        columns = Objects.requireNonNullElse(columns, List.of());
        primaryKey = Objects.requireNonNullElse(primaryKey, List.of());
        partitionBy = Objects.requireNonNullElse(partitionBy, List.of());
        options = Objects.requireNonNullElse(options, Map.of());
        engine = Objects.requireNonNullElse(engine, List.of());
    }

    public static TableDefinition of(List<Column> columns, Map<String, String> options) {
        return new TableDefinition(Kind.TABLE, null, columns, null, null, options, null, null, null);
    }

    public TableDefinition with(List<Column> columns, Map<String, String> options, List<Part> engine) {
        return new TableDefinition(
                kind, comment, columns, primaryKey, partitionBy, options, query, expandedQuery, engine);
    }

    public enum Kind {
        @JsonProperty("table")
        TABLE,
        @JsonProperty("view")
        VIEW,
        @JsonProperty("materialized_table")
        MATERIALIZED_TABLE
    }

    /**
     * @param sqlType in Flink SQL, such as {@code ARRAY<STRING> NOT NULL}
     * @param type the same in the common type model, which may say more; null in a new column
     * @param expression set for a computed column
     * @param metadataKey set for a metadata column, and empty if the key is the column's name
     */
    public record Column(
            String name,
            String sqlType,
            Map<String, Object> type,
            String comment,
            @JsonProperty("default") String defaultJson,
            String expression,
            String metadataKey,
            boolean virtual) {

        public static Column of(String name, String sqlType, String comment) {
            return new Column(name, sqlType, null, comment, null, null, null, false);
        }
    }

    /** It is hidden with any of the {@code columns} that it rests on. */
    public record Part(String kind, List<String> columns, Map<String, Object> data) {}
}
