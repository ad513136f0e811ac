package io.schemalog.flink;

import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.configuration.ReadableConfig;

/**
 * Lends the catalog's URL and token to the formats that call the registry, and takes them back before a table is
 * stored. So {@code CREATE TABLE ... LIKE} never leaves one user's token for the next to read.
 */
final class FormatOptions {
    private static final List<String> SIDES = List.of("", "key.", "value.");

    private final Map<String, Map<String, String>> credentials = new HashMap<>();
    private final String url;

    FormatOptions(ReadableConfig catalog) {
        url = catalog.get(Connection.URL);
        Map<String, String> avro = new HashMap<>();
        Map<String, String> json = new HashMap<>();
        catalog.getOptional(Connection.TOKEN).map(String::strip).filter(token -> !token.isEmpty()).ifPresent(token -> {
            avro.put("bearer-auth.credentials-source", "STATIC_TOKEN");
            avro.put("bearer-auth.token", token);
            json.put(Connection.TOKEN.key(), token);
        });
        catalog.getOptional(Connection.CA_FILE).ifPresent(file -> {
            avro.put("ssl.truststore.location", file);
            avro.put("properties.schema.registry.ssl.truststore.type", "PEM");
            json.put(Connection.CA_FILE.key(), file);
        });
        credentials.put("avro-confluent", avro);
        credentials.put("debezium-avro-confluent", avro);
        credentials.put("schemalog-json", json);
    }

    Map<String, String> lend(Map<String, String> stored) {
        Map<String, String> options = new LinkedHashMap<>(stored);
        formats(stored).forEach((prefix, ours) -> {
            options.putIfAbsent(prefix + "url", url);
            // Whoever wrote the table must not be able to send a reader's token elsewhere, by URL or by proxy.
            boolean hasOwnWay = stored.keySet().stream()
                    .anyMatch(key -> key.startsWith(prefix) && isAboutAccess(key.substring(prefix.length())));
            if (options.get(prefix + "url").equals(url) && !hasOwnWay) {
                ours.forEach((key, value) -> options.put(prefix + key, value));
            }
        });
        return options;
    }

    Map<String, String> takeBack(Map<String, String> given) {
        Map<String, String> options = new LinkedHashMap<>(given);
        String token = credentials.get("schemalog-json").get(Connection.TOKEN.key());
        formats(given).forEach((prefix, ours) -> {
            options.remove(prefix + "url", url);
            if (ours.entrySet().stream().allMatch(each -> each.getValue().equals(given.get(prefix + each.getKey())))) {
                ours.keySet().forEach(key -> options.remove(prefix + key));
            }
        });
        // A statement may have changed the format, and left the old one's options behind.
        options.entrySet().removeIf(each -> each.getValue().equals(token) && isLentToken(each.getKey()));
        return options;
    }

    /** The prefix of each format's options, with what that format is lent. */
    private Map<String, Map<String, String>> formats(Map<String, String> options) {
        Map<String, Map<String, String>> found = new HashMap<>();
        for (String side : SIDES) {
            String format = options.get(side + "format");
            if (credentials.containsKey(format)) {
                found.put(side + format + ".", credentials.get(format));
            }
        }
        return found;
    }

    private static boolean isAboutAccess(String option) {
        return option.matches("(?s)(properties|basic-auth|bearer-auth|ssl|token|ca-file).*");
    }

    private static boolean isLentToken(String key) {
        return key.endsWith("avro-confluent.bearer-auth.token") || key.endsWith("schemalog-json.token");
    }
}
