package io.schemalog.client;

/** The server refused, and nothing was changed. */
public class ApiException extends SchemalogException {
    private static final long serialVersionUID = 1L;

    private final int status;
    private final String code;

    private ApiException(int status, String code, String message) {
        super(message, null);
        this.status = status;
        this.code = code;
    }

    static ApiException of(int status, String code, String message) {
        return switch (status) {
            case 401 -> new NotSignedIn(code, message);
            case 403 -> new Denied(code, message);
            case 404 -> new NotFound(code, message);
            case 409 -> new Conflict(code, message);
            default -> new ApiException(status, code, message);
        };
    }

    public int status() {
        return status;
    }

    /** A stable word such as {@code table_not_found}, or a number from the Confluent routes. */
    public String code() {
        return code;
    }

    /** The token is missing, wrong or expired. */
    public static final class NotSignedIn extends ApiException {
        private static final long serialVersionUID = 1L;

        private NotSignedIn(String code, String message) {
            super(401, code, message);
        }
    }

    /** The caller lacks a grant. */
    public static final class Denied extends ApiException {
        private static final long serialVersionUID = 1L;

        private Denied(String code, String message) {
            super(403, code, message);
        }
    }

    public static final class NotFound extends ApiException {
        private static final long serialVersionUID = 1L;

        private NotFound(String code, String message) {
            super(404, code, message);
        }
    }

    /** The name is taken, the namespace is not empty, or the version that a write rested on is not the latest. */
    public static final class Conflict extends ApiException {
        private static final long serialVersionUID = 1L;

        private Conflict(String code, String message) {
            super(409, code, message);
        }
    }
}
