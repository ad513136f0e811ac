package io.schemalog.flink;

import io.schemalog.client.TableApi;
import io.schemalog.client.TableDefinition;
import io.schemalog.client.TableDefinition.Column;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.types.DataType;

/** Fits a table of the catalog "kafka" to the columns that the caller sees and that avro-confluent can read. */
record TopicTables(Scope scope) {
    private static final ConfigOption<List<String>> KEY_FIELDS =
            ConfigOptions.key("key.fields").stringType().asList().noDefaultValue();

    TableDefinition fitted(TableApi.Stored stored) {
        TableDefinition table = withKeyFields(stored.definition());
        return fitted(fitted(table, "key", "latest"), "value", Integer.toString(stored.version()));
    }

    /** The server withholds an option that names a hidden column, as 'key.fields' and a schema may. */
    private static TableDefinition withKeyFields(TableDefinition table) {
        Map<String, String> options = new LinkedHashMap<>(table.options());
        if (!"kafka".equals(options.get("connector")) || options.containsKey(KEY_FIELDS.key())) {
            return table;
        }
        String prefix = options.get("key.fields-prefix");
        List<String> keys = table.columns().stream()
                .map(Column::name)
                .filter(name -> prefix != null && name.startsWith(prefix))
                .toList();
        if (keys.isEmpty()) {
            options.keySet().removeIf(key -> key.startsWith("key."));
        } else {
            options.putAll(new Configuration().set(KEY_FIELDS, keys).toMap());
        }
        return table.with(table.columns(), options, table.engine());
    }

    private Optional<String> avroSchema(Map<String, String> options, String side, String version) {
        String subject = options.get(side + ".avro-confluent.subject");
        return Optional.ofNullable(options.get(side + ".avro-confluent.schema"))
                .or(() -> Optional.ofNullable(subject)
                        .flatMap(name ->
                                scope.find(() -> scope.client().schemas().resolved(name, version), "40301")));
    }

    private TableDefinition fitted(TableDefinition table, String side, String version) {
        String schema = avroSchema(table.options(), side, version).orElse(null);
        if (schema == null) {
            return table;
        }
        Map<String, String> fieldOf = fieldsByColumn(table, side);
        Set<String> required = table.primaryKey().stream().map(fieldOf::get).collect(Collectors.toSet());
        AvroReaderSchema reader = new AvroReaderSchema(schema, Set.copyOf(fieldOf.values()), required);
        Map<String, String> options = new LinkedHashMap<>(table.options());
        boolean losesKeyField = side.equals("key") && reader.types().size() < fieldOf.size();
        if (reader.text() == null || losesKeyField) {
            options.keySet().removeIf(key -> key.startsWith(side + ".avro-confluent."));
            options.put(side + ".format", "schemalog-unreadable");
            options.put(side + ".schemalog-unreadable.reason", leftOut(reader));
            return table.with(table.columns(), options, table.engine());
        }
        options.put(side + ".avro-confluent.schema", reader.isWhole() ? schema : reader.text());
        if (!reader.isWhole()) { // a sink would register the cut schema as the subject's next version
            options.remove(side + ".avro-confluent.subject");
        }
        List<Column> columns = new ArrayList<>();
        for (Column column : table.columns()) {
            DataType type = reader.types().get(fieldOf.get(column.name()));
            if (type != null) {
                columns.add(Column.of(column.name(), type.getLogicalType().asSerializableString(), column.comment()));
            } else if (!fieldOf.containsKey(column.name())) {
                columns.add(column);
            }
        }
        String comment = reader.leftOut().isEmpty()
                ? table.comment()
                : (Objects.requireNonNullElse(table.comment(), "") + " " + leftOut(reader)).strip();
        return new TableDefinition(
                table.kind(), comment, columns, table.primaryKey(), null, options, null, null, table.engine());
    }

    /** The Avro field behind each column that the Kafka connectors give to the format of this side. */
    private static Map<String, String> fieldsByColumn(TableDefinition table, String side) {
        Map<String, String> options = table.options();
        List<String> keys =
                Configuration.fromMap(options).getOptional(KEY_FIELDS).orElse(table.primaryKey());
        int prefixLength = options.getOrDefault("key.fields-prefix", "").length();
        boolean valueHasKeys = !"EXCEPT_KEY".equals(options.get("value.fields-include"));
        Map<String, String> fields = new HashMap<>();
        for (Column column : table.columns()) {
            boolean isKey = keys.contains(column.name());
            boolean isPhysical = column.expression() == null && column.metadataKey() == null;
            if (side.equals("key") ? isKey : isPhysical && (valueHasKeys || !isKey)) {
                fields.put(column.name(), column.name().substring(side.equals("key") ? prefixLength : 0));
            }
        }
        return fields;
    }

    private static String leftOut(AvroReaderSchema reader) {
        return "Flink's Avro format reads no unions and no recursion, so it lacks: "
                + String.join(", ", reader.leftOut()) + ".";
    }
}
