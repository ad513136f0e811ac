package io.schemalog.flink;

import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.core.type.TypeReference;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.schemalog.client.Name;
import io.schemalog.client.RoutineApi;
import io.schemalog.client.RoutineApi.Routine;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.flink.table.catalog.CatalogFunction;
import org.apache.flink.table.catalog.CatalogFunctionImpl;
import org.apache.flink.table.catalog.FunctionLanguage;
import org.apache.flink.table.catalog.ObjectPath;
import org.apache.flink.table.catalog.exceptions.CatalogException;
import org.apache.flink.table.catalog.exceptions.DatabaseNotExistException;
import org.apache.flink.table.catalog.exceptions.FunctionAlreadyExistException;
import org.apache.flink.table.catalog.exceptions.FunctionNotExistException;
import org.apache.flink.table.resource.ResourceType;
import org.apache.flink.table.resource.ResourceUri;

/** Functions. Flink ignores the case of their names and the server does not, so new ones are stored in lower case. */
final class Functions {
    private static final String MISSING = "routine_not_found";
    private static final ObjectMapper JSON =
            new ObjectMapper().disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);

    private record Resource(ResourceType type, String uri) {}

    private record Definition(
            @JsonProperty("class_name") String className, FunctionLanguage language, List<Resource> resources) {}

    private final Scope scope;
    private final RoutineApi api;

    Functions(Scope scope) {
        this.scope = scope;
        this.api = scope.client().functions();
    }

    List<String> list(String database) throws DatabaseNotExistException {
        return scope.namesIn(database, namespace -> api.list(namespace).stream());
    }

    /** The planner asks for many a name that is built in, which must not fail for want of a grant. */
    Optional<Name> locate(ObjectPath path) {
        return scope.find(() -> api.list(scope.namespace(path.getDatabaseName())), "namespace_not_found", "denied")
                .flatMap(all -> all.stream()
                        .filter(name -> name.last().equalsIgnoreCase(path.getObjectName()))
                        .findFirst());
    }

    CatalogFunction get(ObjectPath path) throws FunctionNotExistException {
        return locate(path)
                .flatMap(name -> scope.find(() -> decode(name, api.get(name)), MISSING))
                .orElseThrow(() -> missing(path));
    }

    void create(ObjectPath path, CatalogFunction function, boolean ignoreIfExists)
            throws FunctionAlreadyExistException, DatabaseNotExistException {
        Name name = locate(path).orElseGet(() -> scope.name(lowerCase(path)));
        String outcome =
                scope.attempt(() -> api.create(name, encode(function)), "routine_exists", "namespace_not_found");
        if (outcome.equals("namespace_not_found")) {
            throw new DatabaseNotExistException(scope.flinkName(), path.getDatabaseName());
        }
        if (outcome.equals("routine_exists") && !ignoreIfExists) {
            throw new FunctionAlreadyExistException(scope.flinkName(), lowerCase(path));
        }
    }

    void alter(ObjectPath path, CatalogFunction function, boolean ignoreIfMissing) throws FunctionNotExistException {
        change(path, name -> api.replace(name, encode(function)), ignoreIfMissing);
    }

    void drop(ObjectPath path, boolean ignoreIfMissing) throws FunctionNotExistException {
        change(path, api::drop, ignoreIfMissing);
    }

    private void change(ObjectPath path, Consumer<Name> change, boolean ignoreIfMissing)
            throws FunctionNotExistException {
        Name name = locate(path).orElseGet(() -> scope.name(lowerCase(path)));
        if (!scope.succeeds(() -> change.accept(name), MISSING) && !ignoreIfMissing) {
            throw missing(path);
        }
    }

    private FunctionNotExistException missing(ObjectPath path) {
        return new FunctionNotExistException(scope.flinkName(), lowerCase(path));
    }

    private static ObjectPath lowerCase(ObjectPath path) {
        return new ObjectPath(path.getDatabaseName(), path.getObjectName().toLowerCase(Locale.ROOT));
    }

    private static Routine encode(CatalogFunction function) {
        List<Resource> resources = function.getFunctionResources().stream()
                .map(resource -> new Resource(resource.getResourceType(), resource.getUri()))
                .toList();
        Definition definition = new Definition(function.getClassName(), function.getFunctionLanguage(), resources);
        return new Routine(null, function.getOptions(), JSON.convertValue(definition, new TypeReference<>() {}));
    }

    private static CatalogFunction decode(Name name, Routine routine) {
        Definition definition = JSON.convertValue(routine.definition(), Definition.class);
        if (definition.className() == null) {
            throw new CatalogException("Flink cannot run the function " + name + ": its definition has no class_name.");
        }
        List<ResourceUri> resources = Stream.ofNullable(definition.resources())
                .flatMap(List::stream)
                .map(resource -> new ResourceUri(resource.type(), resource.uri()))
                .toList();
        FunctionLanguage language = Objects.requireNonNullElse(definition.language(), FunctionLanguage.JAVA);
        return new CatalogFunctionImpl(definition.className(), language, resources, routine.options());
    }
}
