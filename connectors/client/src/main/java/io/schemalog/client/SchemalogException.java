package io.schemalog.client;

/** Any failure of a call. The message names the cause and, where there is one, the way out. */
public class SchemalogException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    SchemalogException(String message, Throwable cause) {
        super(message, cause);
    }
}
