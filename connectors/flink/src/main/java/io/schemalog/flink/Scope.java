package io.schemalog.flink;

import io.schemalog.client.ApiException;
import io.schemalog.client.Name;
import io.schemalog.client.SchemalogClient;
import io.schemalog.client.SchemalogException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.flink.table.catalog.ObjectPath;
import org.apache.flink.table.catalog.exceptions.CatalogException;
import org.apache.flink.table.catalog.exceptions.DatabaseNotExistException;

/** One catalog of the server, as Flink names it. Every call passes here, so that failures become Flink's. */
record Scope(String flinkName, Name catalog, SchemalogClient client) {
    static final String DONE = "";

    boolean isOfTopics() {
        return catalog.last().equals("kafka");
    }

    <T> T call(Supplier<T> request) {
        return find(request).orElseThrow();
    }

    /** Empty if the server answers with one of the codes {@code absent}. */
    <T> Optional<T> find(Supplier<T> request, String... absent) {
        List<T> found = new ArrayList<>(1);
        attempt(() -> found.add(request.get()), absent);
        return found.stream().findFirst();
    }

    /** {@link #DONE}, or the one of the {@code expected} codes that the server answered with. */
    String attempt(Runnable request, String... expected) {
        try {
            request.run();
            return DONE;
        } catch (SchemalogException | IllegalArgumentException e) {
            if (e instanceof ApiException refusal && List.of(expected).contains(refusal.code())) {
                return refusal.code();
            }
            throw new CatalogException(e.getMessage(), e);
        }
    }

    boolean succeeds(Runnable request, String... expected) {
        return attempt(request, expected).equals(DONE);
    }

    /** A database is a namespace of that very name, dots and all. Failing that, "a.b" is the namespace b in a. */
    Name namespace(String database) {
        Name literal = catalog.child(database);
        Optional<Name> nested = nested(database);
        return nested.isPresent() && !exists(literal) && exists(nested.get()) ? nested.get() : literal;
    }

    Name name(ObjectPath path) {
        return namespace(path.getDatabaseName()).child(path.getObjectName());
    }

    /** The planner tries each name of a query as a database, so one that the caller may not see counts as absent. */
    boolean exists(Name namespace) {
        return succeeds(() -> client.namespaces().get(namespace), "namespace_not_found", "invalid_name", "denied");
    }

    /** The inverse of {@link #namespace}. */
    List<String> databases() {
        List<List<String>> paths = call(() -> client.namespaces().list(catalog)).stream()
                .map(name -> name.parts().subList(1, name.parts().size()))
                .toList();
        Set<List<String>> all = Set.copyOf(paths);
        List<String> names = new ArrayList<>();
        for (List<String> path : paths) {
            String dotted = new Name(path).toString();
            if (path.size() == 1) {
                names.add(path.get(0));
            } else if (all.contains(List.of(dotted))) {
                names.add(path.stream().map(Name::quote).collect(Collectors.joining(".")));
            } else {
                names.add(dotted);
            }
        }
        return names;
    }

    List<String> namesIn(String database, Function<Name, Stream<Name>> list) throws DatabaseNotExistException {
        return find(() -> list.apply(namespace(database)).map(Name::last).toList(), "namespace_not_found")
                .<List<String>>map(ArrayList::new)
                .orElseThrow(() -> new DatabaseNotExistException(flinkName, database));
    }

    private Optional<Name> nested(String database) {
        try {
            return Optional.of(Name.parse(catalog + "." + database))
                    .filter(name -> name.parts().size() > 2);
        } catch (IllegalArgumentException notDotted) {
            return Optional.empty();
        }
    }
}
