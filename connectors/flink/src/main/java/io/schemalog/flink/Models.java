package io.schemalog.flink;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.core.type.TypeReference;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.PropertyNamingStrategies;
import io.schemalog.client.RoutineApi;
import io.schemalog.client.RoutineApi.Routine;
import io.schemalog.client.TableDefinition.Column;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.catalog.CatalogModel;
import org.apache.flink.table.catalog.ObjectPath;
import org.apache.flink.table.catalog.ResolvedCatalogModel;
import org.apache.flink.table.catalog.ResolvedSchema;
import org.apache.flink.table.catalog.exceptions.DatabaseNotExistException;
import org.apache.flink.table.catalog.exceptions.ModelAlreadyExistException;
import org.apache.flink.table.catalog.exceptions.ModelNotExistException;

final class Models {
    private static final String MISSING = "routine_not_found";
    private static final String EXISTS = "routine_exists";
    private static final ObjectMapper JSON = new ObjectMapper()
            .setPropertyNamingStrategy(PropertyNamingStrategies.SNAKE_CASE)
            .setDefaultPropertyInclusion(JsonInclude.Include.NON_NULL)
            .disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);

    private record Definition(List<Column> input, List<Column> output) {}

    private final Scope scope;
    private final RoutineApi api;
    private final ColumnCodec columns;

    Models(Scope scope, ColumnCodec columns) {
        this.scope = scope;
        this.api = scope.client().models();
        this.columns = columns;
    }

    List<String> list(String database) throws DatabaseNotExistException {
        return scope.namesIn(database, namespace -> api.list(namespace).stream());
    }

    Optional<CatalogModel> find(ObjectPath path) {
        return scope.find(() -> decode(api.get(scope.name(path))), MISSING);
    }

    void create(ObjectPath path, CatalogModel model, boolean ignoreIfExists)
            throws ModelAlreadyExistException, DatabaseNotExistException {
        String outcome =
                scope.attempt(() -> api.create(scope.name(path), encode(model)), EXISTS, "namespace_not_found");
        if (outcome.equals("namespace_not_found")) {
            throw new DatabaseNotExistException(scope.flinkName(), path.getDatabaseName());
        }
        if (outcome.equals(EXISTS) && !ignoreIfExists) {
            throw new ModelAlreadyExistException(scope.flinkName(), path);
        }
    }

    void alter(ObjectPath path, CatalogModel model, boolean ignoreIfMissing) throws ModelNotExistException {
        // Flink's suite passes no model along with a missing path.
        boolean isDone = model != null && scope.succeeds(() -> api.replace(scope.name(path), encode(model)), MISSING);
        if (!isDone && !ignoreIfMissing) {
            throw missing(path);
        }
    }

    void rename(ObjectPath path, String newName, boolean ignoreIfMissing)
            throws ModelNotExistException, ModelAlreadyExistException {
        ObjectPath target = new ObjectPath(path.getDatabaseName(), newName);
        String outcome = scope.attempt(() -> api.rename(scope.name(path), scope.name(target)), MISSING, EXISTS);
        if (outcome.equals(EXISTS)) {
            throw new ModelAlreadyExistException(scope.flinkName(), target);
        }
        if (outcome.equals(MISSING) && !ignoreIfMissing) {
            throw missing(path);
        }
    }

    void drop(ObjectPath path, boolean ignoreIfMissing) throws ModelNotExistException {
        if (!scope.succeeds(() -> api.drop(scope.name(path)), MISSING) && !ignoreIfMissing) {
            throw missing(path);
        }
    }

    ModelNotExistException missing(ObjectPath path) {
        return new ModelNotExistException(scope.flinkName(), path);
    }

    private Routine encode(CatalogModel model) {
        Definition definition = model instanceof ResolvedCatalogModel resolved
                ? new Definition(encode(resolved.getResolvedInputSchema()), encode(resolved.getResolvedOutputSchema()))
                : new Definition(columns.encode(model.getInputSchema()), columns.encode(model.getOutputSchema()));
        return new Routine(
                model.getComment(), model.getOptions(), JSON.convertValue(definition, new TypeReference<>() {}));
    }

    private List<Column> encode(ResolvedSchema schema) {
        return columns.encode(Schema.newBuilder().fromResolvedSchema(schema).build());
    }

    private CatalogModel decode(Routine routine) {
        Definition definition = JSON.convertValue(routine.definition(), Definition.class);
        return CatalogModel.of(
                columns.decode(Objects.requireNonNullElse(definition.input(), List.of()), List.of())
                        .build(),
                columns.decode(Objects.requireNonNullElse(definition.output(), List.of()), List.of())
                        .build(),
                routine.options(),
                routine.comment());
    }
}
