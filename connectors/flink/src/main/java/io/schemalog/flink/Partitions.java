package io.schemalog.flink;

import io.schemalog.client.PartitionApi;
import io.schemalog.client.PartitionApi.Partition;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.flink.table.catalog.CatalogPartition;
import org.apache.flink.table.catalog.CatalogPartitionImpl;
import org.apache.flink.table.catalog.CatalogPartitionSpec;
import org.apache.flink.table.catalog.ObjectPath;
import org.apache.flink.table.catalog.exceptions.PartitionAlreadyExistsException;
import org.apache.flink.table.catalog.exceptions.PartitionNotExistException;
import org.apache.flink.table.catalog.exceptions.PartitionSpecInvalidException;
import org.apache.flink.table.catalog.exceptions.TableNotExistException;
import org.apache.flink.table.catalog.exceptions.TableNotPartitionedException;
import org.apache.flink.table.expressions.Expression;

final class Partitions {
    private static final String UNPARTITIONED = "not_partitioned";
    private static final String INVALID = "invalid_partition";
    private static final String EXISTS = "partition_exists";

    /** Flink has one exception for all the ways in which a partition can be absent. */
    static final String[] ABSENT = {Tables.MISSING, UNPARTITIONED, INVALID, "partition_not_found"};

    private final Scope scope;
    private final PartitionApi api;
    private final Tables tables;

    Partitions(Scope scope, Tables tables) {
        this.scope = scope;
        this.api = scope.client().partitions();
        this.tables = tables;
    }

    List<CatalogPartitionSpec> list(ObjectPath path, Map<String, String> partialSpec)
            throws TableNotExistException, TableNotPartitionedException {
        List<CatalogPartitionSpec> specs = new ArrayList<>();
        Runnable listing = () -> api.list(scope.name(path), partialSpec)
                .forEach(each -> specs.add(new CatalogPartitionSpec(each.spec())));
        requirePartitioned(path, scope.attempt(listing, Tables.MISSING, UNPARTITIONED, INVALID));
        return specs;
    }

    List<CatalogPartitionSpec> listByFilter(ObjectPath path, List<Expression> filters)
            throws TableNotExistException, TableNotPartitionedException {
        Map<String, String> options = tables.require(path).definition().options();
        PartitionFilter filter = new PartitionFilter(filters, options.get("partition.default-name"));
        List<CatalogPartitionSpec> specs = list(path, Map.of());
        specs.removeIf(spec -> !filter.test(spec.getPartitionSpec()));
        return specs;
    }

    Optional<CatalogPartition> find(ObjectPath path, CatalogPartitionSpec spec) {
        return scope.find(() -> api.get(scope.name(path), spec.getPartitionSpec()), ABSENT)
                .map(found -> new CatalogPartitionImpl(found.properties(), found.comment()));
    }

    void create(ObjectPath path, CatalogPartitionSpec spec, CatalogPartition partition, boolean ignoreIfExists)
            throws TableNotExistException, TableNotPartitionedException, PartitionSpecInvalidException,
                    PartitionAlreadyExistsException {
        String outcome = scope.attempt(
                () -> api.create(scope.name(path), stored(spec, partition)),
                Tables.MISSING,
                UNPARTITIONED,
                INVALID,
                EXISTS);
        requirePartitioned(path, outcome);
        if (outcome.equals(INVALID)) {
            List<String> keys = tables.require(path).definition().partitionBy();
            throw new PartitionSpecInvalidException(scope.flinkName(), keys, path, spec);
        }
        if (outcome.equals(EXISTS) && !ignoreIfExists) {
            throw new PartitionAlreadyExistsException(scope.flinkName(), path, spec);
        }
    }

    void alter(ObjectPath path, CatalogPartitionSpec spec, CatalogPartition partition, boolean ignoreIfMissing)
            throws PartitionNotExistException {
        if (!scope.succeeds(() -> api.replace(scope.name(path), stored(spec, partition)), ABSENT) && !ignoreIfMissing) {
            throw missing(path, spec);
        }
    }

    void drop(ObjectPath path, CatalogPartitionSpec spec, boolean ignoreIfMissing) throws PartitionNotExistException {
        if (!scope.succeeds(() -> api.drop(scope.name(path), spec.getPartitionSpec()), ABSENT) && !ignoreIfMissing) {
            throw missing(path, spec);
        }
    }

    PartitionNotExistException missing(ObjectPath path, CatalogPartitionSpec spec) {
        return new PartitionNotExistException(scope.flinkName(), path, spec);
    }

    private void requirePartitioned(ObjectPath path, String outcome)
            throws TableNotExistException, TableNotPartitionedException {
        if (outcome.equals(Tables.MISSING)) {
            throw tables.missing(path);
        }
        if (outcome.equals(UNPARTITIONED)) {
            throw new TableNotPartitionedException(scope.flinkName(), path);
        }
    }

    private static Partition stored(CatalogPartitionSpec spec, CatalogPartition partition) {
        return new Partition(spec.getPartitionSpec(), partition.getProperties(), partition.getComment());
    }
}
