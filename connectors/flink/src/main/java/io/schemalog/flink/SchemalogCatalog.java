package io.schemalog.flink;

import io.schemalog.client.Name;
import io.schemalog.client.TableDefinition;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.table.catalog.Catalog;
import org.apache.flink.table.catalog.CatalogBaseTable;
import org.apache.flink.table.catalog.CatalogDatabase;
import org.apache.flink.table.catalog.CatalogFunction;
import org.apache.flink.table.catalog.CatalogModel;
import org.apache.flink.table.catalog.CatalogPartition;
import org.apache.flink.table.catalog.CatalogPartitionSpec;
import org.apache.flink.table.catalog.ObjectPath;
import org.apache.flink.table.catalog.TableChange;
import org.apache.flink.table.catalog.exceptions.DatabaseAlreadyExistException;
import org.apache.flink.table.catalog.exceptions.DatabaseNotEmptyException;
import org.apache.flink.table.catalog.exceptions.DatabaseNotExistException;
import org.apache.flink.table.catalog.exceptions.FunctionAlreadyExistException;
import org.apache.flink.table.catalog.exceptions.FunctionNotExistException;
import org.apache.flink.table.catalog.exceptions.ModelAlreadyExistException;
import org.apache.flink.table.catalog.exceptions.ModelNotExistException;
import org.apache.flink.table.catalog.exceptions.PartitionAlreadyExistsException;
import org.apache.flink.table.catalog.exceptions.PartitionNotExistException;
import org.apache.flink.table.catalog.exceptions.PartitionSpecInvalidException;
import org.apache.flink.table.catalog.exceptions.TableAlreadyExistException;
import org.apache.flink.table.catalog.exceptions.TableNotExistException;
import org.apache.flink.table.catalog.exceptions.TableNotPartitionedException;
import org.apache.flink.table.catalog.exceptions.TablePartitionedException;
import org.apache.flink.table.catalog.stats.CatalogColumnStatistics;
import org.apache.flink.table.catalog.stats.CatalogTableStatistics;
import org.apache.flink.table.expressions.Expression;
import org.apache.flink.table.factories.Factory;

/** One catalog of a schemalog server. Nothing is cached, so a change made elsewhere shows in the next statement. */
public final class SchemalogCatalog implements Catalog {
    private final Scope scope;
    private final Databases databases;
    private final Tables tables;
    private final Partitions partitions;
    private final Statistics statistics;
    private final Functions functions;
    private final Models models;
    private String defaultDatabase;

    /** {@code options} are those of {@code CREATE CATALOG}, less 'type'. */
    public SchemalogCatalog(String name, ReadableConfig options, ClassLoader classLoader) {
        ColumnCodec columns = new ColumnCodec(classLoader);
        scope = new Scope(name, Name.of(options.get(SchemalogCatalogFactory.CATALOG)), Connection.client(options));
        databases = new Databases(scope);
        tables = new Tables(scope, new TableCodec(columns), new FormatOptions(options));
        partitions = new Partitions(scope, tables);
        statistics = new Statistics(scope, tables, partitions);
        functions = new Functions(scope);
        models = new Models(scope, columns);
        defaultDatabase = options.get(SchemalogCatalogFactory.DEFAULT_DATABASE);
    }

    @Override
    public void open() {
        defaultDatabase = databases.chooseDefault(defaultDatabase);
    }

    @Override
    public void close() {}

    /** Elsewhere, and for reading, a table's 'connector' option alone picks the factory. */
    @Override
    public Optional<Factory> getFactory() {
        return scope.isOfTopics() ? Optional.of(new TopicSinks(tables)) : Optional.empty();
    }

    @Override
    public String getDefaultDatabase() {
        return defaultDatabase;
    }

    @Override
    public List<String> listDatabases() {
        return scope.databases();
    }

    @Override
    public CatalogDatabase getDatabase(String name) throws DatabaseNotExistException {
        return databases.get(name);
    }

    @Override
    public boolean databaseExists(String name) {
        return scope.exists(scope.namespace(name));
    }

    @Override
    public void createDatabase(String name, CatalogDatabase database, boolean ignoreIfExists)
            throws DatabaseAlreadyExistException {
        databases.create(name, database, ignoreIfExists);
    }

    @Override
    public void alterDatabase(String name, CatalogDatabase database, boolean ignoreIfMissing)
            throws DatabaseNotExistException {
        databases.alter(name, database, ignoreIfMissing);
    }

    @Override
    public void dropDatabase(String name, boolean ignoreIfMissing, boolean cascade)
            throws DatabaseNotExistException, DatabaseNotEmptyException {
        databases.drop(name, ignoreIfMissing, cascade);
    }

    @Override
    public List<String> listTables(String database) throws DatabaseNotExistException {
        return tables.list(database, null);
    }

    @Override
    public List<String> listViews(String database) throws DatabaseNotExistException {
        return tables.list(database, TableDefinition.Kind.VIEW);
    }

    @Override
    public List<String> listMaterializedTables(String database) throws DatabaseNotExistException {
        return tables.list(database, TableDefinition.Kind.MATERIALIZED_TABLE);
    }

    @Override
    public CatalogBaseTable getTable(ObjectPath path) throws TableNotExistException {
        return tables.get(path);
    }

    @Override
    public CatalogBaseTable getTable(ObjectPath path, long timeMs) throws TableNotExistException {
        return tables.getAt(path, timeMs);
    }

    @Override
    public boolean tableExists(ObjectPath path) {
        return tables.find(path).isPresent();
    }

    @Override
    public void createTable(ObjectPath path, CatalogBaseTable table, boolean ignoreIfExists)
            throws TableAlreadyExistException, DatabaseNotExistException {
        tables.create(path, table, ignoreIfExists);
    }

    @Override
    public void alterTable(ObjectPath path, CatalogBaseTable table, boolean ignoreIfMissing)
            throws TableNotExistException {
        tables.alter(path, table, List.of(), ignoreIfMissing);
    }

    @Override
    public void alterTable(ObjectPath path, CatalogBaseTable table, List<TableChange> changes, boolean ignoreIfMissing)
            throws TableNotExistException {
        tables.alter(path, table, changes, ignoreIfMissing);
    }

    @Override
    public void renameTable(ObjectPath path, String newName, boolean ignoreIfMissing)
            throws TableNotExistException, TableAlreadyExistException {
        tables.rename(path, newName, ignoreIfMissing);
    }

    @Override
    public void dropTable(ObjectPath path, boolean ignoreIfMissing) throws TableNotExistException {
        tables.drop(path, ignoreIfMissing);
    }

    @Override
    public List<CatalogPartitionSpec> listPartitions(ObjectPath path)
            throws TableNotExistException, TableNotPartitionedException {
        return partitions.list(path, Map.of());
    }

    @Override
    public List<CatalogPartitionSpec> listPartitions(ObjectPath path, CatalogPartitionSpec spec)
            throws TableNotExistException, TableNotPartitionedException {
        return partitions.list(path, spec.getPartitionSpec());
    }

    @Override
    public List<CatalogPartitionSpec> listPartitionsByFilter(ObjectPath path, List<Expression> filters)
            throws TableNotExistException, TableNotPartitionedException {
        return partitions.listByFilter(path, filters);
    }

    @Override
    public CatalogPartition getPartition(ObjectPath path, CatalogPartitionSpec spec) throws PartitionNotExistException {
        return partitions.find(path, spec).orElseThrow(() -> partitions.missing(path, spec));
    }

    @Override
    public boolean partitionExists(ObjectPath path, CatalogPartitionSpec spec) {
        return partitions.find(path, spec).isPresent();
    }

    @Override
    public void createPartition(
            ObjectPath path, CatalogPartitionSpec spec, CatalogPartition partition, boolean ignoreIfExists)
            throws TableNotExistException, TableNotPartitionedException, PartitionSpecInvalidException,
                    PartitionAlreadyExistsException {
        partitions.create(path, spec, partition, ignoreIfExists);
    }

    @Override
    public void alterPartition(
            ObjectPath path, CatalogPartitionSpec spec, CatalogPartition partition, boolean ignoreIfMissing)
            throws PartitionNotExistException {
        partitions.alter(path, spec, partition, ignoreIfMissing);
    }

    @Override
    public void dropPartition(ObjectPath path, CatalogPartitionSpec spec, boolean ignoreIfMissing)
            throws PartitionNotExistException {
        partitions.drop(path, spec, ignoreIfMissing);
    }

    @Override
    public CatalogTableStatistics getTableStatistics(ObjectPath path) throws TableNotExistException {
        return StatisticsCodec.overall(statistics.of(path));
    }

    @Override
    public CatalogColumnStatistics getTableColumnStatistics(ObjectPath path) throws TableNotExistException {
        return StatisticsCodec.columns(statistics.of(path));
    }

    @Override
    public CatalogTableStatistics getPartitionStatistics(ObjectPath path, CatalogPartitionSpec spec)
            throws PartitionNotExistException {
        return StatisticsCodec.overall(statistics.of(path, spec));
    }

    @Override
    public CatalogColumnStatistics getPartitionColumnStatistics(ObjectPath path, CatalogPartitionSpec spec)
            throws PartitionNotExistException {
        return StatisticsCodec.columns(statistics.of(path, spec));
    }

    @Override
    public void alterTableStatistics(ObjectPath path, CatalogTableStatistics overall, boolean ignoreIfMissing)
            throws TableNotExistException {
        statistics.set(path, StatisticsCodec.encode(overall), ignoreIfMissing);
    }

    @Override
    public void alterTableColumnStatistics(ObjectPath path, CatalogColumnStatistics columns, boolean ignoreIfMissing)
            throws TableNotExistException, TablePartitionedException {
        if (!statistics.set(path, StatisticsCodec.encode(columns), ignoreIfMissing)) {
            throw new TablePartitionedException(scope.flinkName(), path);
        }
    }

    @Override
    public void alterPartitionStatistics(
            ObjectPath path, CatalogPartitionSpec spec, CatalogTableStatistics overall, boolean ignoreIfMissing)
            throws PartitionNotExistException {
        statistics.set(path, spec, StatisticsCodec.encode(overall), ignoreIfMissing);
    }

    @Override
    public void alterPartitionColumnStatistics(
            ObjectPath path, CatalogPartitionSpec spec, CatalogColumnStatistics columns, boolean ignoreIfMissing)
            throws PartitionNotExistException {
        statistics.set(path, spec, StatisticsCodec.encode(columns), ignoreIfMissing);
    }

    @Override
    public List<String> listFunctions(String database) throws DatabaseNotExistException {
        return functions.list(database);
    }

    @Override
    public CatalogFunction getFunction(ObjectPath path) throws FunctionNotExistException {
        return functions.get(path);
    }

    @Override
    public boolean functionExists(ObjectPath path) {
        return functions.locate(path).isPresent();
    }

    @Override
    public void createFunction(ObjectPath path, CatalogFunction function, boolean ignoreIfExists)
            throws FunctionAlreadyExistException, DatabaseNotExistException {
        functions.create(path, function, ignoreIfExists);
    }

    @Override
    public void alterFunction(ObjectPath path, CatalogFunction function, boolean ignoreIfMissing)
            throws FunctionNotExistException {
        functions.alter(path, function, ignoreIfMissing);
    }

    @Override
    public void dropFunction(ObjectPath path, boolean ignoreIfMissing) throws FunctionNotExistException {
        functions.drop(path, ignoreIfMissing);
    }

    @Override
    public List<String> listModels(String database) throws DatabaseNotExistException {
        return models.list(database);
    }

    @Override
    public CatalogModel getModel(ObjectPath path) throws ModelNotExistException {
        return models.find(path).orElseThrow(() -> models.missing(path));
    }

    @Override
    public boolean modelExists(ObjectPath path) {
        return models.find(path).isPresent();
    }

    @Override
    public void createModel(ObjectPath path, CatalogModel model, boolean ignoreIfExists)
            throws ModelAlreadyExistException, DatabaseNotExistException {
        models.create(path, model, ignoreIfExists);
    }

    @Override
    public void alterModel(ObjectPath path, CatalogModel model, boolean ignoreIfMissing) throws ModelNotExistException {
        models.alter(path, model, ignoreIfMissing);
    }

    @Override
    public void renameModel(ObjectPath path, String newName, boolean ignoreIfMissing)
            throws ModelNotExistException, ModelAlreadyExistException {
        models.rename(path, newName, ignoreIfMissing);
    }

    @Override
    public void dropModel(ObjectPath path, boolean ignoreIfMissing) throws ModelNotExistException {
        models.drop(path, ignoreIfMissing);
    }
}
