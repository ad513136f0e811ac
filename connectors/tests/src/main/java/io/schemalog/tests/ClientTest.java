package io.schemalog.tests;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.schemalog.client.ApiException;
import io.schemalog.client.Name;
import io.schemalog.client.NamespaceApi.Namespace;
import io.schemalog.client.SchemaApi;
import io.schemalog.client.SchemalogClient;
import io.schemalog.client.TableApi;
import io.schemalog.client.TableDefinition;
import io.schemalog.client.TableDefinition.Column;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The client alone, against the real server. */
final class ClientTest {
    private static final SchemalogClient CLIENT = SchemalogClient.fromEnvironment();

    @Test
    void schemasAreRegisteredListedReadAndConverted() {
        String subject = "java/a b+c%2F?é";
        String text = "{\"type\": \"record\", \"name\": \"A\", \"fields\": [{\"name\": \"n\", \"type\": \"long\"}]}";
        SchemaApi schemas = CLIENT.schemas();
        int id = schemas.register(subject, "AVRO", text);
        SchemaApi.Version listed = new SchemaApi.Version(subject, 1, null, id, "AVRO", null);

        assertThat(schemas.subjects("java/")).containsExactly(listed);
        assertThat(schemas.versions(subject)).containsExactly(listed);
        assertThat(schemas.get(subject, "latest").text()).isEqualTo(text);
        assertThat(schemas.byId(id)).isEqualTo(text.replace(" ", ""));
        assertThat(schemas.convert(subject, "1", "flink").text()).contains("`n` BIGINT NOT NULL");
        assertThatThrownBy(() -> schemas.get(subject, "2"))
                .isInstanceOfSatisfying(
                        ApiException.NotFound.class,
                        error -> assertThat(error.code()).isEqualTo("version_not_found"));
    }

    @ParameterizedTest
    @ValueSource(strings = {"..", "a.b", "`", "a/b?c#d%2F+ e", "表😀", "postgresql://db:5432/shop"})
    void namesAreFreeText(String text) {
        Name namespace = Name.of("default", text);
        Name table = namespace.child(text);
        CLIENT.namespaces().create(namespace, new Namespace(null, Map.of()));
        CLIENT.tables().create(table, TableDefinition.of(List.of(Column.of(text, "INT", null)), Map.of()));

        assertThat(Name.parse(table.toString())).isEqualTo(table);
        assertThat(CLIENT.tables().list(namespace)).containsExactly(table);
        assertThat(CLIENT.tables().get(table).definition().columns().get(0).name())
                .isEqualTo(text);
        CLIENT.namespaces().drop(namespace, true);
    }

    @Test
    void aWriteThatRestsOnAnOldVersionIsRefused() {
        Name name = Name.parse("default.default.contested");
        List<Column> columns = List.of(Column.of("id", "BIGINT", null));
        CLIENT.tables().create(name, TableDefinition.of(columns, Map.of()));
        TableApi.Stored read = CLIENT.tables().get(name);
        CLIENT.tables().replace(read, TableDefinition.of(columns, Map.of("by", "first")), Map.of());

        assertThatThrownBy(() -> CLIENT.tables().replace(read, TableDefinition.of(columns, Map.of()), Map.of()))
                .isInstanceOf(ApiException.Conflict.class);
        assertThat(CLIENT.tables().get(name).definition().options()).containsEntry("by", "first");
        assertThat(CLIENT.tables().get(name, 1)).isEqualTo(read);
        CLIENT.tables().drop(name);
    }

    @Test
    void aWrongTokenIsATypedError() {
        assertThat(CLIENT.namespaces().catalogs()).contains(Name.of("default"));
        assertThatThrownBy(() -> SchemalogClient.builder(Server.URL)
                        .token("wrong")
                        .build()
                        .namespaces()
                        .catalogs())
                .isInstanceOf(ApiException.NotSignedIn.class);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "ftp://127.0.0.1", "http://me:secret@127.0.0.1", "http://127.0.0.1:99999", "a b", "a,"})
    void aBadUrlIsRefusedAndNotQuoted(String url) {
        assertThatThrownBy(() -> SchemalogClient.builder(url))
                .hasMessageContaining("URL is not valid")
                .hasMessageNotContaining("secret");
    }
}
