package io.schemalog.flink;

import io.schemalog.client.TableDefinition;
import io.schemalog.client.TableDefinition.Column;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.flink.table.types.DataType;

/** Fits a table of the catalog "kafka" to what avro-confluent can read, and says in its comment what is left out. */
final class AvroTopics {
    private AvroTopics() {}

    static TableDefinition fitted(TableDefinition table) {
        return fitted(fitted(table, "key"), "value");
    }

    private static TableDefinition fitted(TableDefinition table, String side) {
        String schemaOption = side + ".avro-confluent.schema";
        if (!table.options().containsKey(schemaOption)) {
            return table;
        }
        Map<String, String> fieldOf = fieldsByColumn(table, side);
        Set<String> required = table.primaryKey().stream().map(fieldOf::get).collect(Collectors.toSet());
        AvroReaderSchema reader =
                new AvroReaderSchema(table.options().get(schemaOption), Set.copyOf(fieldOf.values()), required);
        Map<String, String> options = new LinkedHashMap<>(table.options());
        boolean losesKeyField = side.equals("key") && reader.types().size() < fieldOf.size();
        if (reader.text() == null || losesKeyField) {
            options.keySet().removeIf(key -> key.startsWith(side + ".avro-confluent."));
            options.put(side + ".format", "schemalog-unreadable");
            options.put(side + ".schemalog-unreadable.reason", leftOut(reader));
            return table.with(table.columns(), options, table.engine());
        }
        options.put(schemaOption, reader.text());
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
                options.containsKey("key.fields") ? List.of(options.get("key.fields").split(";")) : table.primaryKey();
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
