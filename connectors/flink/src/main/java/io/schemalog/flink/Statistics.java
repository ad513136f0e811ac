package io.schemalog.flink;

import io.schemalog.client.TableApi;
import io.schemalog.client.TableStatistics;
import org.apache.flink.table.catalog.CatalogPartitionSpec;
import org.apache.flink.table.catalog.ObjectPath;
import org.apache.flink.table.catalog.exceptions.PartitionNotExistException;
import org.apache.flink.table.catalog.exceptions.TableNotExistException;

/** A partitioned table has statistics for each partition, and none of its own. */
final class Statistics {
    private final Scope scope;
    private final TableApi api;
    private final Tables tables;
    private final Partitions partitions;

    Statistics(Scope scope, Tables tables, Partitions partitions) {
        this.scope = scope;
        this.api = scope.client().tables();
        this.tables = tables;
        this.partitions = partitions;
    }

    TableStatistics of(ObjectPath path) throws TableNotExistException {
        return scope.find(() -> api.statistics(scope.name(path), null), Tables.MISSING)
                .orElseThrow(() -> tables.missing(path));
    }

    TableStatistics of(ObjectPath path, CatalogPartitionSpec spec) throws PartitionNotExistException {
        return scope.find(() -> api.statistics(scope.name(path), spec.getPartitionSpec()), Partitions.ABSENT)
                .orElseThrow(() -> partitions.missing(path, spec));
    }

    /** False, with nothing stored, if the table is partitioned. */
    boolean set(ObjectPath path, TableStatistics statistics, boolean ignoreIfMissing) throws TableNotExistException {
        if (tables.find(path)
                .filter(table -> !table.definition().partitionBy().isEmpty())
                .isPresent()) {
            return false;
        }
        if (!scope.succeeds(() -> api.setStatistics(scope.name(path), null, statistics), Tables.MISSING)
                && !ignoreIfMissing) {
            throw tables.missing(path);
        }
        return true;
    }

    void set(ObjectPath path, CatalogPartitionSpec spec, TableStatistics statistics, boolean ignoreIfMissing)
            throws PartitionNotExistException {
        Runnable write = () -> api.setStatistics(scope.name(path), spec.getPartitionSpec(), statistics);
        if (!scope.succeeds(write, Partitions.ABSENT) && !ignoreIfMissing) {
            throw partitions.missing(path, spec);
        }
    }
}
