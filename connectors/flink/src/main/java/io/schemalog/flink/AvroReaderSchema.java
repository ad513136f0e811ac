package io.schemalog.flink;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.databind.node.TextNode;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.catalog.exceptions.CatalogException;
import org.apache.flink.table.types.DataType;

/**
 * The part of an Avro record that Flink's avro-confluent format can read, with the types that it insists on.
 *
 * <p>That format wants the table's types to equal what it derives from the schema. It has no unions and no recursion,
 * and its times stop at milliseconds. So such fields are left out, and finer times are read as the numbers they are.
 */
final class AvroReaderSchema {
    private static final int MAX_FIELDS = 100_000; // reused records can expand exponentially
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final Map<String, DataType> PRIMITIVES = Map.of(
            "boolean", DataTypes.BOOLEAN(),
            "int", DataTypes.INT(),
            "long", DataTypes.BIGINT(),
            "float", DataTypes.FLOAT(),
            "double", DataTypes.DOUBLE(),
            "string", DataTypes.STRING(),
            "bytes", DataTypes.BYTES());
    private static final Map<String, DataType> LOGICAL = Map.of(
            "int date", DataTypes.DATE(),
            "int time-millis", DataTypes.TIME(3),
            "long timestamp-millis", DataTypes.TIMESTAMP(3));

    private record Read(JsonNode avro, DataType type) {}

    private final Map<String, ObjectNode> named = new HashMap<>();
    private final Set<String> open = new HashSet<>();
    private final Map<String, DataType> types = new LinkedHashMap<>();
    private final List<String> leftOut = new ArrayList<>();
    private final String text;
    private int fieldCount;
    private boolean isChanged;

    /** Reads only the fields {@code wanted}, and those that are {@code required} as never null. */
    AvroReaderSchema(String schema, Set<String> wanted, Set<String> required) {
        ObjectNode root;
        try {
            root = (ObjectNode) qualified(JSON.readTree(schema), "");
        } catch (JsonProcessingException e) {
            throw new CatalogException("The table's Avro schema is not JSON.", e);
        }
        int size = root.path("fields").size();
        root.withArray("fields")
                .removeIf(field -> !wanted.contains(field.path("name").asText()));
        isChanged = root.path("fields").size() < size;
        for (JsonNode field : root.path("fields")) {
            if (required.contains(field.path("name").asText()) && field.get("type") instanceof ArrayNode union) {
                union.removeIf(option -> option.asText().equals("null"));
                ((ObjectNode) field).remove("default");
                isChanged = true;
            }
        }
        Read read = record(root, "");
        text = read == null ? null : definedOnce(read.avro(), new HashMap<>()).toString();
        if (read != null) {
            DataType.getFields(read.type()).forEach(field -> types.put(field.getName(), field.getDataType()));
        }
    }

    /** Null if no field can be read. */
    String text() {
        return text;
    }

    /** Whether Flink reads and writes the original schema as it is. */
    boolean isWhole() {
        return !isChanged && leftOut.isEmpty();
    }

    Map<String, DataType> types() {
        return types;
    }

    List<String> leftOut() {
        return leftOut;
    }

    /** Gives every definition and reference its full name, and notes the definitions. */
    private JsonNode qualified(JsonNode type, String namespace) {
        if (type.isTextual()) {
            String name = type.asText();
            return named.containsKey(namespace + "." + name) ? TextNode.valueOf(namespace + "." + name) : type;
        }
        if (type.isArray()) {
            return JSON.createArrayNode()
                    .addAll(type.valueStream()
                            .map(each -> qualified(each, namespace))
                            .toList());
        }
        ObjectNode object = (ObjectNode) type;
        switch (object.path("type").asText()) {
            case "array" -> object.set("items", qualified(object.get("items"), namespace));
            case "map" -> object.set("values", qualified(object.get("values"), namespace));
            case "record", "error", "enum", "fixed" -> define(object, namespace);
            default -> {
                if (!PRIMITIVES.containsKey(object.path("type").asText())) {
                    return qualified(object.get("type"), namespace);
                }
            }
        }
        return object;
    }

    private void define(ObjectNode type, String enclosing) {
        String name = type.path("name").asText();
        String namespace = name.contains(".")
                ? name.substring(0, name.lastIndexOf('.'))
                : type.path("namespace").asText(enclosing);
        String fullName = name.contains(".") || namespace.isEmpty() ? name : namespace + "." + name;
        named.put(fullName, type.put("name", fullName).put("namespace", namespace));
        type.path("fields").forEach(field -> ((ObjectNode) field).set("type", qualified(field.get("type"), namespace)));
    }

    /** Null if Flink cannot read it. */
    private Read read(JsonNode type, String path) {
        if (type.isTextual()) {
            return read(
                    named.getOrDefault(type.asText(), JSON.createObjectNode().set("type", type)), path);
        }
        if (type.isArray()) {
            return union(type, path);
        }
        String kind = type.path("type").asText();
        if (kind.equals("array") || kind.equals("map")) {
            String key = kind.equals("map") ? "values" : "items";
            Read inner = read(type.get(key), path);
            if (inner == null) {
                return null;
            }
            DataType outer = kind.equals("map")
                    ? DataTypes.MAP(DataTypes.STRING().notNull(), inner.type())
                    : DataTypes.ARRAY(inner.type());
            return new Read(JSON.createObjectNode().put("type", kind).set(key, inner.avro()), outer.notNull());
        }
        return type.has("fields") ? record(type, path + ".") : scalar(type, kind);
    }

    private Read union(JsonNode union, String path) {
        List<JsonNode> options = union.valueStream()
                .filter(option -> !option.asText().equals("null"))
                .toList();
        Read only = options.size() == 1 ? read(options.get(0), path) : null;
        if (only == null || union.size() == 1) {
            return only;
        }
        ArrayNode avro = JSON.createArrayNode();
        union.forEach(option -> avro.add(option.asText().equals("null") ? option : only.avro()));
        return new Read(avro, only.type().nullable());
    }

    private Read record(JsonNode type, String prefix) {
        String name = type.path("name").asText();
        if (!open.add(name)) {
            return null;
        }
        ObjectNode avro = only(type, "type", "name", "namespace", "aliases");
        List<DataTypes.Field> fields = new ArrayList<>();
        for (JsonNode field : type.path("fields")) {
            if (++fieldCount > MAX_FIELDS) {
                throw new CatalogException("The table's Avro schema expands to more than " + MAX_FIELDS + " fields.");
            }
            String fieldName = field.path("name").asText();
            Read read = read(field.get("type"), prefix + fieldName);
            if (read == null) {
                leftOut.add(prefix + fieldName);
            } else {
                avro.withArray("fields")
                        .add(only(field, "name", "default", "aliases").set("type", read.avro()));
                fields.add(DataTypes.FIELD(fieldName, read.type()));
            }
        }
        open.remove(name);
        return fields.isEmpty() ? null : new Read(avro, DataTypes.ROW(fields).notNull());
    }

    private Read scalar(JsonNode type, String kind) {
        String logicalType = type.path("logicalType").asText();
        int precision = type.path("precision").asInt();
        int scale = type.path("scale").asInt();
        boolean isDecimal = logicalType.equals("decimal") && (kind.equals("bytes") || kind.equals("fixed"));
        DataType logical = isDecimal && 0 < precision && precision <= 38 && 0 <= scale && scale <= precision
                ? DataTypes.DECIMAL(precision, scale)
                : LOGICAL.get(kind + " " + logicalType);
        ObjectNode avro = only(type, "type", "name", "namespace", "aliases", "symbols", "default", "size");
        if (logical != null) {
            return new Read(avro.setAll(only(type, "logicalType", "precision", "scale")), logical.notNull());
        }
        isChanged |= isDecimal || logicalType.matches("time(stamp)?-micros");
        DataType plain =
                switch (kind) {
                    case "enum" -> DataTypes.STRING();
                    case "fixed" ->
                        type.path("size").asInt() > 0
                                ? DataTypes.VARBINARY(type.path("size").asInt())
                                : null;
                    default -> PRIMITIVES.get(kind);
                };
        return plain == null ? null : new Read(avro, plain.notNull());
    }

    /** Avro allows a name one definition. Records that refer to each other are cut differently, and so renamed. */
    private static JsonNode definedOnce(JsonNode type, Map<String, JsonNode> seen) {
        if (type.isArray()) {
            return JSON.createArrayNode()
                    .addAll(type.valueStream()
                            .map(each -> definedOnce(each, seen))
                            .toList());
        }
        if (type.isTextual()) {
            return type;
        }
        ObjectNode copy = JSON.createObjectNode().setAll((ObjectNode) type);
        if (type.has("name")) {
            String name = type.get("name").asText();
            JsonNode first = seen.putIfAbsent(name, type);
            if (type.equals(first)) {
                return TextNode.valueOf(name);
            }
            if (first != null) {
                copy.put("name", name + "_" + seen.size());
                seen.put(copy.get("name").asText(), type);
            }
        }
        Stream.of("items", "values").filter(type::has).forEach(key -> copy.set(key, definedOnce(type.get(key), seen)));
        if (type.has("fields")) {
            ArrayNode fields = copy.putArray("fields");
            for (JsonNode field : type.get("fields")) {
                fields.add(only(field, "name", "default", "aliases").set("type", definedOnce(field.get("type"), seen)));
            }
        }
        return copy;
    }

    private static ObjectNode only(JsonNode object, String... keys) {
        ObjectNode copy = JSON.createObjectNode();
        Stream.of(keys).filter(object::has).forEach(key -> copy.set(key, object.get(key)));
        return copy;
    }
}
