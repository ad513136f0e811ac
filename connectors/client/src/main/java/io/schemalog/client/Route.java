package io.schemalog.client;

import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;

/** A path with its query. Names are free text, so each is escaped whole. */
record Route(String path, String query) {
    static Route of(String path) {
        return new Route(path, "");
    }

    Route slash(Object name) {
        String text = name.toString();
        if (text.isEmpty()) {
            throw new IllegalArgumentException("A name cannot be empty.");
        }
        String escaped = text.matches("\\.+") ? text.replace(".", "%2E") : escape(text);
        return new Route(path + "/" + escaped, query);
    }

    /** A null value is left out. */
    Route with(String parameter, Object value) {
        if (value == null) {
            return this;
        }
        return new Route(path, query + (query.isEmpty() ? "?" : "&") + parameter + "=" + escape(value.toString()));
    }

    private static String escape(String text) {
        // URLEncoder would write half a surrogate pair as "?", which is another name.
        if (!StandardCharsets.UTF_8.newEncoder().canEncode(text)) {
            throw new IllegalArgumentException("The name \"" + text + "\" is not valid Unicode.");
        }
        return URLEncoder.encode(text, StandardCharsets.UTF_8).replace("+", "%20");
    }

    @Override
    public String toString() {
        return path + query;
    }
}
