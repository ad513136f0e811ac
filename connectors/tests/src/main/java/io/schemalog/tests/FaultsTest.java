package io.schemalog.tests;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import io.schemalog.client.Name;
import io.schemalog.client.SchemalogClient;
import io.schemalog.client.UnavailableException;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.catalog.Catalog;
import org.apache.flink.table.catalog.CatalogPartitionSpec;
import org.apache.flink.table.catalog.ObjectPath;
import org.apache.flink.table.catalog.exceptions.CatalogException;
import org.apache.flink.table.factories.FactoryUtil;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The client and the catalog against a scripted server, for what a real one cannot be made to do on demand. */
final class FaultsTest {
    private static final Name TABLE = Name.parse("default.default.t");
    private static final Reply HANG_UP = new Reply(0, "");
    private static final Reply STALL = new Reply(200, null);

    private record Reply(int status, String body) {}

    private final List<HttpExchange> requests = new CopyOnWriteArrayList<>();
    private HttpServer server;

    @AfterEach
    void stop() {
        server.stop(0);
    }

    @Test
    void aWriteIsRepeatedUnderOneIdAndTheNextReadAsksForItsRevision() throws IOException {
        String url = serve(HANG_UP, new Reply(503, "{}"), new Reply(200, "{}"), new Reply(200, "{\"catalogs\": []}"));
        SchemalogClient client = SchemalogClient.builder(url).build();
        client.tables().drop(TABLE);
        client.namespaces().catalogs();

        List<String> ids = sent("Schemalog-Request-Id");
        assertThat(ids.subList(0, 3)).containsOnly(ids.get(0)).doesNotContain(ids.get(3));
        assertThat(sent("Schemalog-Revision")).containsExactly("0", "0", "0", "41");
    }

    @Test
    void theNextNodeIsTriedAndKept() throws IOException {
        String broken = serve(new Reply(503, "{}"));
        SchemalogClient client = SchemalogClient.builder(broken + "," + Server.URL)
                .token(Server.TOKEN)
                .retries(0)
                .build();
        assertThat(client.namespaces().catalogs())
                .isEqualTo(client.namespaces().catalogs())
                .isNotEmpty();
        assertThat(requests).hasSize(1);
    }

    @Test
    void aBodyThatStallsTimesOut() throws IOException {
        SchemalogClient client = SchemalogClient.builder(serve(STALL))
                .timeout(Duration.ofMillis(200))
                .retries(0)
                .build();
        assertThatThrownBy(() -> client.tables().get(TABLE))
                .isInstanceOf(UnavailableException.class)
                .hasMessageContaining("did not answer within 200 ms");
    }

    @Test
    void pagesAreFollowedPastAnEmptyOne() throws IOException {
        String url = serve(
                new Reply(200, "{\"tables\": [{\"path\": [\"a\"]}], \"next\": \"a&\"}"),
                new Reply(200, "{\"tables\": [], \"next\": \"b\"}"),
                new Reply(200, "{\"tables\": [{\"path\": [\"c\"]}], \"next\": null}"));
        assertThat(SchemalogClient.builder(url).build().tables().list(TABLE))
                .containsExactly(Name.of("a"), Name.of("c"));
        assertThat(requests.get(1).getRequestURI().getRawQuery()).endsWith("&after=a%26");
    }

    @ParameterizedTest
    @ValueSource(ints = {200, 302, 404, 500, 503})
    void existsThrowsUnlessTheServerItselfSaysNo(int status) throws IOException {
        Map<String, String> options =
                Map.of("type", "schemalog", "url", serve(new Reply(status, "<html>")), "retries", "0");
        Catalog catalog = FactoryUtil.createCatalog(
                "c", options, new Configuration(), getClass().getClassLoader());
        ObjectPath path = new ObjectPath("d", "t");
        List<ThrowingCallable> questions = List.of(
                () -> catalog.databaseExists("d"),
                () -> catalog.tableExists(path),
                () -> catalog.functionExists(path),
                () -> catalog.modelExists(path),
                () -> catalog.partitionExists(path, new CatalogPartitionSpec(Map.of())));
        questions.forEach(question -> assertThatThrownBy(question)
                .isInstanceOf(CatalogException.class)
                .hasMessageContaining("Check the URL"));
    }

    private List<String> sent(String header) {
        return requests.stream()
                .map(request -> request.getRequestHeaders().getFirst(header))
                .toList();
    }

    /** The last reply is repeated. */
    private String serve(Reply... replies) throws IOException {
        server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        server.createContext("/", exchange -> {
            Reply reply = replies[Math.min(requests.size(), replies.length - 1)];
            requests.add(exchange);
            if (reply == HANG_UP) {
                throw new IOException("The server closes the connection on this.");
            }
            exchange.getResponseHeaders().set("Schemalog-Revision", "41");
            exchange.sendResponseHeaders(reply.status(), 0);
            exchange.getResponseBody().flush();
            if (reply != STALL) {
                exchange.getResponseBody().write(reply.body().getBytes(StandardCharsets.UTF_8));
                exchange.close();
            }
        });
        server.start();
        return "http://127.0.0.1:" + server.getAddress().getPort();
    }
}
