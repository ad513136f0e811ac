package io.schemalog.flink;

import io.schemalog.client.Name;
import io.schemalog.client.TableDefinition;
import io.schemalog.client.TableDefinition.Column;
import io.schemalog.client.TableDefinition.Kind;
import io.schemalog.client.TableDefinition.Part;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.catalog.CatalogBaseTable;
import org.apache.flink.table.catalog.CatalogMaterializedTable;
import org.apache.flink.table.catalog.CatalogMaterializedTable.LogicalRefreshMode;
import org.apache.flink.table.catalog.CatalogMaterializedTable.RefreshMode;
import org.apache.flink.table.catalog.CatalogMaterializedTable.RefreshStatus;
import org.apache.flink.table.catalog.CatalogTable;
import org.apache.flink.table.catalog.CatalogView;
import org.apache.flink.table.catalog.IntervalFreshness;
import org.apache.flink.table.catalog.ResolvedCatalogBaseTable;
import org.apache.flink.table.catalog.TableDistribution;
import org.apache.flink.table.catalog.exceptions.CatalogException;

/**
 * Tables, views and materialized tables, to and from the server's definitions with nothing lost.
 *
 * <p>Flink's own CatalogPropertiesUtil is not used. It puts options and schema in one map, where options such as
 * 'schema-name' vanish, and no other reader of the catalog could see the columns.
 */
record TableCodec(ColumnCodec columns) {
    private static final String WATERMARK = "watermark";
    private static final String KEY_NAME = "primary_key_name";
    private static final String INDEX = "index";
    private static final String DISTRIBUTION = "distribution";
    private static final String REFRESH = "refresh";
    private static final Set<String> OUR_PARTS = Set.of(WATERMARK, KEY_NAME, INDEX, DISTRIBUTION, REFRESH);

    TableDefinition encode(CatalogBaseTable table) {
        Schema schema = table instanceof ResolvedCatalogBaseTable<?> resolved
                ? Schema.newBuilder()
                        .fromResolvedSchema(resolved.getResolvedSchema())
                        .build()
                : table.getUnresolvedSchema();
        List<Part> parts = schemaParts(schema);
        List<String> partitionBy = null;
        String query = null;
        String expandedQuery = null;
        if (table instanceof CatalogView view) {
            query = view.getOriginalQuery();
            expandedQuery = view.getExpandedQuery();
        } else if (table instanceof CatalogMaterializedTable materialized) {
            partitionBy = materialized.getPartitionKeys();
            query = materialized.getDefinitionQuery();
            materialized.getDistribution().map(TableCodec::part).ifPresent(parts::add);
            parts.add(refreshPart(materialized));
        } else {
            partitionBy = ((CatalogTable) table).getPartitionKeys();
            ((CatalogTable) table).getDistribution().map(TableCodec::part).ifPresent(parts::add);
        }
        return new TableDefinition(
                Kind.valueOf(table.getTableKind().name()),
                table.getComment(),
                columns.encode(schema),
                schema.getPrimaryKey()
                        .map(Schema.UnresolvedPrimaryKey::getColumnNames)
                        .orElse(null),
                partitionBy,
                table.getOptions(),
                query,
                expandedQuery,
                parts);
    }

    /** {@code next}, with what Flink could not see of {@code old}. {@code renamed} maps old names to new ones. */
    TableDefinition keeping(TableDefinition old, TableDefinition next, Map<String, String> renamed) {
        Map<String, Column> before = new HashMap<>();
        old.columns().forEach(column -> before.put(renamed.getOrDefault(column.name(), column.name()), column));
        List<String> oldKey = old.primaryKey().stream()
                .map(name -> renamed.getOrDefault(name, name))
                .toList();
        List<Column> merged = next.columns().stream()
                .map(each -> columns.keeping(before.get(each.name()), each, oldKey.contains(each.name())))
                .toList();
        Set<String> names = merged.stream().map(Column::name).collect(Collectors.toSet());
        List<Part> parts = new ArrayList<>(next.engine());
        for (Part part : old.engine()) {
            List<String> restsOn = part.columns().stream()
                    .map(name -> renamed.getOrDefault(name, name))
                    .toList();
            if (!OUR_PARTS.contains(part.kind()) && names.containsAll(restsOn)) {
                parts.add(new Part(part.kind(), restsOn, part.data()));
            }
        }
        return next.with(merged, next.options(), parts);
    }

    /** {@code snapshot} is the time that a query travels to, or null. */
    CatalogBaseTable decode(TableDefinition table, Long snapshot) {
        if (table.kind() == Kind.VIEW && table.query() == null) {
            throw new CatalogException("The view has no query, or one that names a column which you may not see.");
        }
        Schema schema = schema(table);
        TableDistribution distribution = parts(table, DISTRIBUTION)
                .map(TableCodec::distribution)
                .findAny()
                .orElse(null);
        return switch (table.kind()) {
            case VIEW ->
                CatalogView.of(
                        schema,
                        table.comment(),
                        table.query(),
                        Objects.requireNonNullElse(table.expandedQuery(), table.query()),
                        table.options());
            case TABLE ->
                CatalogTable.newBuilder()
                        .schema(schema)
                        .comment(table.comment())
                        .partitionKeys(table.partitionBy())
                        .distribution(distribution)
                        .options(table.options())
                        .snapshot(snapshot)
                        .build();
            case MATERIALIZED_TABLE ->
                refreshed(table)
                        .schema(schema)
                        .comment(table.comment())
                        .partitionKeys(table.partitionBy())
                        .distribution(distribution)
                        .options(table.options())
                        .snapshot(snapshot)
                        .definitionQuery(Objects.requireNonNullElse(table.query(), ""))
                        .build();
        };
    }

    private static List<Part> schemaParts(Schema schema) {
        List<Part> parts = new ArrayList<>();
        for (Schema.UnresolvedWatermarkSpec watermark : schema.getWatermarkSpecs()) {
            String expression = ColumnCodec.sql(watermark.getWatermarkExpression());
            Stream<String> named = schema.getColumns().stream()
                    .map(Schema.UnresolvedColumn::getName)
                    .filter(name -> expression.contains(Name.quote(name)));
            List<String> restsOn = Stream.concat(Stream.of(watermark.getColumnName()), named)
                    .distinct()
                    .toList();
            parts.add(new Part(WATERMARK, restsOn, Map.of("expression", expression)));
        }
        schema.getPrimaryKey()
                .map(key -> new Part(KEY_NAME, key.getColumnNames(), Map.of("name", key.getConstraintName())))
                .ifPresent(parts::add);
        for (Schema.UnresolvedIndex index : schema.getIndexes()) {
            parts.add(new Part(INDEX, index.getColumnNames(), Map.of("name", index.getIndexName())));
        }
        return parts;
    }

    private Schema schema(TableDefinition table) {
        Schema.Builder schema = columns.decode(table.columns(), table.primaryKey());
        parts(table, WATERMARK).forEach(part -> schema.watermark(part.columns().get(0), text(part, "expression")));
        parts(table, INDEX).forEach(part -> schema.indexNamed(text(part, "name"), part.columns()));
        if (!table.primaryKey().isEmpty()) {
            parts(table, KEY_NAME)
                    .findAny()
                    .ifPresentOrElse(
                            part -> schema.primaryKeyNamed(text(part, "name"), table.primaryKey()),
                            () -> schema.primaryKey(table.primaryKey()));
        }
        return schema.build();
    }

    private static Part part(TableDistribution distribution) {
        Map<String, Object> data =
                new TreeMap<>(Map.of("kind", distribution.getKind().name()));
        distribution.getBucketCount().ifPresent(count -> data.put("buckets", count));
        return new Part(DISTRIBUTION, distribution.getBucketKeys(), data);
    }

    private static TableDistribution distribution(Part part) {
        TableDistribution.Kind kind = TableDistribution.Kind.valueOf(text(part, "kind"));
        return TableDistribution.of(kind, (Integer) part.data().get("buckets"), part.columns());
    }

    private static Part refreshPart(CatalogMaterializedTable table) {
        Map<String, Object> data = new TreeMap<>();
        data.put("logical_mode", table.getLogicalRefreshMode().name());
        data.put("status", table.getRefreshStatus().name());
        Optional.ofNullable(table.getRefreshMode()).ifPresent(mode -> data.put("mode", mode.name()));
        Optional.ofNullable(table.getDefinitionFreshness()).ifPresent(freshness -> {
            data.put("freshness", freshness.getIntervalInt());
            data.put("freshness_unit", freshness.getTimeUnit().name());
        });
        table.getRefreshHandlerDescription().ifPresent(text -> data.put("handler_description", text));
        Optional.ofNullable(table.getSerializedRefreshHandler())
                .ifPresent(bytes -> data.put("handler", Base64.getEncoder().encodeToString(bytes)));
        return new Part(REFRESH, List.of(), data);
    }

    private static CatalogMaterializedTable.Builder refreshed(TableDefinition table) {
        Map<String, Object> data =
                parts(table, REFRESH).findAny().map(Part::data).orElse(Map.of());
        Function<String, Optional<String>> value =
                key -> Optional.ofNullable(data.get(key)).map(Object::toString);
        IntervalFreshness freshness = value.apply("freshness_unit")
                .map(unit -> IntervalFreshness.of("" + data.get("freshness"), IntervalFreshness.TimeUnit.valueOf(unit)))
                .orElse(null);
        return CatalogMaterializedTable.newBuilder()
                .freshness(freshness)
                .logicalRefreshMode(
                        LogicalRefreshMode.valueOf(value.apply("logical_mode").orElse("AUTOMATIC")))
                .refreshMode(value.apply("mode").map(RefreshMode::valueOf).orElse(null))
                .refreshStatus(RefreshStatus.valueOf(value.apply("status").orElse("INITIALIZING")))
                .refreshHandlerDescription(value.apply("handler_description").orElse(null))
                .serializedRefreshHandler(
                        value.apply("handler").map(Base64.getDecoder()::decode).orElse(null));
    }

    private static Stream<Part> parts(TableDefinition table, String kind) {
        return table.engine().stream().filter(part -> part.kind().equals(kind));
    }

    private static String text(Part part, String key) {
        if (part.data().get(key) instanceof String text) {
            return text;
        }
        throw new CatalogException("The table's engine part \"" + part.kind() + "\" lacks the text \"" + key + "\".");
    }
}
