package io.schemalog.client;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.Spliterator;
import java.util.Spliterators;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLHandshakeException;

/** Requests to a server: failover between URLs, retries that land a write at most once, and read-your-writes. */
final class Http {
    private static final Set<Integer> RETRYABLE = Set.of(408, 429, 502, 503, 504);
    private static final String REVISION = "Schemalog-Revision";
    private static final Duration CONNECT_TIMEOUT = Duration.ofSeconds(3);
    private static final int PAGE_SIZE = 1000;

    private final List<URI> urls;
    private final String token;
    private final Duration timeout;
    private final int retries;
    private final HttpClient client;
    private final AtomicLong revision = new AtomicLong();
    private volatile int lastToAnswer;

    Http(List<URI> urls, String token, Duration timeout, int retries, SSLContext trust) {
        this.urls = urls;
        this.token = token;
        this.timeout = timeout;
        this.retries = retries;
        HttpClient.Builder builder =
                HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).connectTimeout(CONNECT_TIMEOUT);
        this.client = (trust == null ? builder : builder.sslContext(trust)).build();
    }

    long revision() {
        return revision.get();
    }

    void observe(long seen) {
        revision.accumulateAndGet(seen, Math::max);
    }

    JsonNode get(Route route) {
        return send("GET", route, null);
    }

    /** The items under {@code field}, of one page after another. A page is fetched when the stream reaches it. */
    Stream<JsonNode> pages(Route route, String field) {
        Route first = route.with("limit", PAGE_SIZE);
        Iterator<JsonNode> items = new Iterator<>() {
            private JsonNode page = get(first);
            private Iterator<JsonNode> rest = page.path(field).iterator();

            @Override
            public boolean hasNext() {
                while (!rest.hasNext() && page.hasNonNull("next")) {
                    page = get(first.with("after", page.get("next").asText()));
                    rest = page.path(field).iterator();
                }
                return rest.hasNext();
            }

            @Override
            public JsonNode next() {
                hasNext();
                return rest.next();
            }
        };
        return StreamSupport.stream(Spliterators.spliteratorUnknownSize(items, Spliterator.ORDERED), false);
    }

    JsonNode send(String method, Route route, JsonNode body) {
        HttpRequest.Builder request = request(method, body);
        UnavailableException failure = null;
        try {
            for (int attempt = 0; attempt <= retries; attempt++) {
                Thread.sleep(Math.min(100 * ((1L << Math.min(attempt, 5)) - 1), 2000));
                int first = lastToAnswer;
                for (int step = 0; step < urls.size(); step++) {
                    int index = (first + step) % urls.size();
                    try {
                        HttpResponse<byte[]> response = exchange(request, urls.get(index), route);
                        lastToAnswer = index;
                        return reply(response);
                    } catch (UnavailableException e) {
                        failure = e;
                    }
                }
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new UnavailableException("Interrupted while waiting for the server.", e);
        }
        throw failure;
    }

    private HttpRequest.Builder request(String method, JsonNode body) {
        HttpRequest.Builder request = HttpRequest.newBuilder()
                .header("Schemalog-Request-Id", UUID.randomUUID().toString().replace("-", ""))
                .header(REVISION, Long.toString(revision.get()));
        if (!token.isEmpty()) {
            request.header("Authorization", "Bearer " + token);
        }
        if (body == null) {
            return request.method(method, HttpRequest.BodyPublishers.noBody());
        }
        try {
            byte[] bytes = Json.MAPPER.writeValueAsBytes(body);
            return request.header("Content-Type", "application/json")
                    .method(method, HttpRequest.BodyPublishers.ofByteArray(bytes));
        } catch (JsonProcessingException e) {
            throw new IllegalArgumentException("The request cannot be written as JSON.", e);
        }
    }

    private HttpResponse<byte[]> exchange(HttpRequest.Builder request, URI url, Route route)
            throws InterruptedException {
        // A request's own time-out would end with the headers, and leave a stalled body waiting for ever.
        CompletableFuture<HttpResponse<byte[]>> pending = client.sendAsync(
                request.uri(URI.create(url.toString() + route)).build(), HttpResponse.BodyHandlers.ofByteArray());
        try {
            return pending.get(timeout.toMillis(), TimeUnit.MILLISECONDS);
        } catch (TimeoutException e) {
            throw new UnavailableException(url + " did not answer within " + timeout.toMillis() + " ms.", e);
        } catch (ExecutionException e) {
            Throwable cause = e.getCause();
            String advice = cause instanceof SSLHandshakeException
                    ? "If its certificate is from a private authority, name that authority's PEM file as the CA file."
                    : "Check the URL, and that the server runs.";
            String reason = Objects.requireNonNullElse(cause.getMessage(), "no connection");
            throw new UnavailableException("Cannot reach " + url + ": " + reason + ". " + advice, cause);
        } finally {
            pending.cancel(true);
        }
    }

    private JsonNode reply(HttpResponse<byte[]> response) {
        int status = response.statusCode();
        String server = response.uri().getScheme() + "://" + response.uri().getAuthority();
        JsonNode body = parse(response.body());
        if (status / 100 == 2) {
            if (body == null) {
                throw new SchemalogException(server + " did not answer with JSON. Check the URL.", null);
            }
            observe(response.headers().firstValueAsLong(REVISION).orElse(0));
            return body;
        }
        JsonNode error = body == null ? Json.object() : body.has("error") ? body.get("error") : body;
        String message = error.hasNonNull("message")
                ? (error.get("message").asText() + " " + error.path("hint").asText()).strip()
                : server + " answered with status " + status + ". Check the URL.";
        if (RETRYABLE.contains(status)) {
            throw new UnavailableException(message, null);
        }
        throw ApiException.of(
                status, error.path(error.has("code") ? "code" : "error_code").asText(), message);
    }

    private static JsonNode parse(byte[] body) {
        try {
            return Json.MAPPER.readTree(body);
        } catch (IOException e) {
            return null;
        }
    }
}
