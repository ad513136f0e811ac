package io.schemalog.client;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The path of a catalog, namespace, table or routine. Each part is free text. */
public record Name(List<String> parts) {
    private static final Pattern PART = Pattern.compile("`((?:[^`]++|``)++)`|([^.`]++)");

    public Name {
        parts = List.copyOf(parts);
        if (parts.isEmpty() || parts.contains("")) {
            throw new IllegalArgumentException("A name, and each of its parts, cannot be empty.");
        }
    }

    public static Name of(String... parts) {
        return new Name(List.of(parts));
    }

    /** Reads {@code catalog.namespace.table}, where a part that holds a dot is backquoted. */
    public static Name parse(String dotted) {
        List<String> parts = new ArrayList<>();
        Matcher part = PART.matcher(dotted);
        for (int at = 0; part.region(at, dotted.length()).lookingAt(); at = part.end() + 1) {
            parts.add(part.group(1) == null ? part.group(2) : part.group(1).replace("``", "`"));
            if (part.end() == dotted.length()) {
                return new Name(parts);
            }
            if (dotted.charAt(part.end()) != '.') {
                break;
            }
        }
        throw new IllegalArgumentException("\"" + dotted + "\" is no dotted name. Backquote a part that holds a dot.");
    }

    public Name child(String part) {
        return new Name(Stream.concat(parts.stream(), Stream.of(part)).toList());
    }

    public String last() {
        return parts.get(parts.size() - 1);
    }

    public static String quote(String part) {
        return "`" + part.replace("`", "``") + "`";
    }

    @Override
    public String toString() {
        return parts.stream()
                .map(part -> part.contains(".") || part.contains("`") ? quote(part) : part)
                .collect(Collectors.joining("."));
    }

    static Name in(JsonNode described) {
        return of(Json.read(described.path("path"), String[].class));
    }
}
