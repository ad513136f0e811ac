package io.schemalog.client;

/** No server gave an answer in any try. A write may or may not have landed. */
public final class UnavailableException extends SchemalogException {
    private static final long serialVersionUID = 1L;

    UnavailableException(String message, Throwable cause) {
        super(message, cause);
    }
}
