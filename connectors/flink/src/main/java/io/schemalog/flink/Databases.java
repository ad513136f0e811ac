package io.schemalog.flink;

import io.schemalog.client.NamespaceApi;
import java.util.List;
import org.apache.flink.table.catalog.CatalogDatabase;
import org.apache.flink.table.catalog.CatalogDatabaseImpl;
import org.apache.flink.table.catalog.exceptions.CatalogException;
import org.apache.flink.table.catalog.exceptions.DatabaseAlreadyExistException;
import org.apache.flink.table.catalog.exceptions.DatabaseNotEmptyException;
import org.apache.flink.table.catalog.exceptions.DatabaseNotExistException;

/** Flink's databases are namespaces. */
final class Databases {
    private static final String MISSING = "namespace_not_found";

    private final Scope scope;
    private final NamespaceApi api;

    Databases(Scope scope) {
        this.scope = scope;
        this.api = scope.client().namespaces();
    }

    /** The one that was asked for, else "default", else the only one, else null. */
    String chooseDefault(String wanted) {
        List<String> all = scope.databases();
        if (wanted == null) {
            return all.contains("default") ? "default" : all.size() == 1 ? all.get(0) : null;
        }
        if (!all.contains(wanted)) {
            throw new CatalogException(String.format(
                    "The catalog \"%s\" has no database \"%s\". Create it, or leave out 'default-database'.",
                    scope.catalog().last(), wanted));
        }
        return wanted;
    }

    CatalogDatabase get(String name) throws DatabaseNotExistException {
        return scope.find(() -> api.get(scope.namespace(name)), MISSING)
                .map(found -> new CatalogDatabaseImpl(found.properties(), found.comment()))
                .orElseThrow(() -> new DatabaseNotExistException(scope.flinkName(), name));
    }

    void create(String name, CatalogDatabase database, boolean ignoreIfExists) throws DatabaseAlreadyExistException {
        if (!scope.succeeds(() -> api.create(scope.namespace(name), stored(database)), "namespace_exists")
                && !ignoreIfExists) {
            throw new DatabaseAlreadyExistException(scope.flinkName(), name);
        }
    }

    void alter(String name, CatalogDatabase database, boolean ignoreIfMissing) throws DatabaseNotExistException {
        if (!scope.succeeds(() -> api.replace(scope.namespace(name), stored(database)), MISSING) && !ignoreIfMissing) {
            throw new DatabaseNotExistException(scope.flinkName(), name);
        }
    }

    void drop(String name, boolean ignoreIfMissing, boolean cascade)
            throws DatabaseNotExistException, DatabaseNotEmptyException {
        String outcome = scope.attempt(() -> api.drop(scope.namespace(name), cascade), MISSING, "not_empty");
        if (outcome.equals("not_empty")) {
            throw new DatabaseNotEmptyException(scope.flinkName(), name);
        }
        if (outcome.equals(MISSING) && !ignoreIfMissing) {
            throw new DatabaseNotExistException(scope.flinkName(), name);
        }
    }

    private static NamespaceApi.Namespace stored(CatalogDatabase database) {
        return new NamespaceApi.Namespace(database.getComment(), database.getProperties());
    }
}
