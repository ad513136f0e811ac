package io.schemalog.tests;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.flink.api.common.typeutils.base.StringSerializer;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.catalog.Catalog;
import org.apache.flink.table.catalog.CatalogDatabaseImpl;
import org.apache.flink.table.catalog.CatalogFunction;
import org.apache.flink.table.catalog.CatalogFunctionImpl;
import org.apache.flink.table.catalog.CatalogMaterializedTable;
import org.apache.flink.table.catalog.CatalogPartitionImpl;
import org.apache.flink.table.catalog.CatalogPartitionSpec;
import org.apache.flink.table.catalog.CatalogTable;
import org.apache.flink.table.catalog.FunctionLanguage;
import org.apache.flink.table.catalog.IntervalFreshness;
import org.apache.flink.table.catalog.ObjectPath;
import org.apache.flink.table.catalog.TableDistribution;
import org.apache.flink.table.catalog.exceptions.CatalogException;
import org.apache.flink.table.catalog.exceptions.TableNotExistException;
import org.apache.flink.table.catalog.exceptions.TablePartitionedException;
import org.apache.flink.table.catalog.stats.CatalogColumnStatistics;
import org.apache.flink.table.catalog.stats.CatalogColumnStatisticsDataBinary;
import org.apache.flink.table.catalog.stats.CatalogColumnStatisticsDataBoolean;
import org.apache.flink.table.catalog.stats.CatalogColumnStatisticsDataDate;
import org.apache.flink.table.catalog.stats.CatalogColumnStatisticsDataDouble;
import org.apache.flink.table.catalog.stats.CatalogColumnStatisticsDataLong;
import org.apache.flink.table.catalog.stats.CatalogColumnStatisticsDataString;
import org.apache.flink.table.catalog.stats.CatalogTableStatistics;
import org.apache.flink.table.catalog.stats.Date;
import org.apache.flink.table.expressions.CallExpression;
import org.apache.flink.table.expressions.Expression;
import org.apache.flink.table.expressions.FieldReferenceExpression;
import org.apache.flink.table.expressions.ResolvedExpression;
import org.apache.flink.table.expressions.ValueLiteralExpression;
import org.apache.flink.table.functions.BuiltInFunctionDefinition;
import org.apache.flink.table.functions.BuiltInFunctionDefinitions;
import org.apache.flink.table.resource.ResourceType;
import org.apache.flink.table.resource.ResourceUri;
import org.apache.flink.table.types.DataType;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** What Flink's suite leaves out, and a SQL session cannot reach. */
final class BeyondSqlTest {
    private static final String DATABASE = "beyond";
    private static final ObjectPath PATH = new ObjectPath(DATABASE, "t");
    private static final Map<String, String> NOTE = Map.of("source", "a sample");
    private static final Catalog CATALOG = Server.open("c");
    private static final Schema SCHEMA = Schema.newBuilder()
            .column("region", DataTypes.STRING())
            .column("hour", DataTypes.INT())
            .column("price", DataTypes.DOUBLE())
            .column("day", DataTypes.DATE())
            .column("photo", DataTypes.BYTES())
            .column("paid", DataTypes.BOOLEAN())
            .build();

    @BeforeEach
    void createDatabase() throws Exception {
        CATALOG.createDatabase(DATABASE, new CatalogDatabaseImpl(Map.of(), null), false);
    }

    @AfterEach
    void dropDatabase() throws Exception {
        CATALOG.dropDatabase(DATABASE, false, true);
    }

    @Test
    void aMaterializedTableKeepsItsRefreshState() throws Exception {
        CatalogMaterializedTable created = CatalogMaterializedTable.newBuilder()
                .schema(SCHEMA)
                .comment("hourly")
                .partitionKeys(List.of("region"))
                .distribution(TableDistribution.ofRange(List.of("hour"), 4))
                .options(Map.of("definition-query", "an option of that name"))
                .definitionQuery("SELECT * FROM sales")
                .freshness(IntervalFreshness.ofMinute("90"))
                .logicalRefreshMode(CatalogMaterializedTable.LogicalRefreshMode.AUTOMATIC)
                .refreshMode(CatalogMaterializedTable.RefreshMode.FULL)
                .refreshStatus(CatalogMaterializedTable.RefreshStatus.INITIALIZING)
                .build();
        CATALOG.createTable(PATH, created, false);
        assertThat(CATALOG.getTable(PATH)).usingRecursiveComparison().isEqualTo(created);

        CatalogMaterializedTable running =
                created.copy(CatalogMaterializedTable.RefreshStatus.ACTIVATED, "job 7", new byte[] {0, -1, 10});
        CATALOG.alterTable(PATH, running, false);
        assertThat(CATALOG.getTable(PATH)).usingRecursiveComparison().isEqualTo(running);
        assertThat(CATALOG.listMaterializedTables(DATABASE)).containsExactly("t");
        assertThat(CATALOG.listTables(DATABASE)).containsExactly("t");
        assertThat(CATALOG.listViews(DATABASE)).isEmpty();
    }

    @Test
    void everyTypeIndexAndNestedCommentComesBack() throws Exception {
        DataType address =
                DataTypes.ROW(DataTypes.FIELD("a`b", DataTypes.CHAR(2).notNull(), "it's <two>, wide"));
        Schema schema = Schema.newBuilder()
                .column("a,b", DataTypes.TINYINT().notNull())
                .column("nested", DataTypes.ARRAY(DataTypes.MAP(DataTypes.DATE(), address)))
                .column("bag", DataTypes.MULTISET(DataTypes.VARBINARY(9)))
                .column("zoned", DataTypes.TIMESTAMP_WITH_TIME_ZONE(2))
                .column("span", DataTypes.INTERVAL(DataTypes.DAY(3), DataTypes.SECOND(1)))
                .column("months", DataTypes.INTERVAL(DataTypes.MONTH()))
                .column("raw", DataTypes.RAW(String.class, StringSerializer.INSTANCE))
                .column("loose", DataTypes.VARIANT())
                .primaryKeyNamed("the key", "a,b")
                .indexNamed("by bag", List.of("bag", "a,b"))
                .build();
        CATALOG.createTable(PATH, CatalogTable.newBuilder().schema(schema).build(), false);
        assertThat(CATALOG.getTable(PATH).getUnresolvedSchema()).isEqualTo(schema);
        assertThat(CATALOG.getTable(PATH).getUnresolvedSchema().getIndexes()).isEqualTo(schema.getIndexes());
    }

    @Test
    void aFunctionKeepsItsResourcesAndOptionsWhateverTheCaseOfItsName() throws Exception {
        List<ResourceUri> jars =
                List.of(new ResourceUri(ResourceType.JAR, "/b.jar"), new ResourceUri(ResourceType.FILE, "/a"));
        CatalogFunction function =
                new CatalogFunctionImpl("a.B", FunctionLanguage.SCALA, jars, Map.of("password", "p"));
        CATALOG.createFunction(new ObjectPath(DATABASE, "Mask"), function, false);
        assertThat(CATALOG.getFunction(new ObjectPath(DATABASE, "MASK"))).isEqualTo(function);
        assertThat(CATALOG.listFunctions(DATABASE)).containsExactly("mask");
    }

    @Test
    void statisticsOfEveryKindComeBackAndFollowARename() throws Exception {
        CatalogTableStatistics overall = new CatalogTableStatistics(Long.MAX_VALUE, -1, 0, 7, NOTE);
        CatalogColumnStatistics columns = new CatalogColumnStatistics(
                Map.of(
                        "region", new CatalogColumnStatisticsDataString(9L, 4.5, 3L, null, NOTE),
                        "hour", new CatalogColumnStatisticsDataLong(Long.MIN_VALUE, Long.MAX_VALUE, null, 0L, NOTE),
                        "price", new CatalogColumnStatisticsDataDouble(0.1, Double.POSITIVE_INFINITY, 2L, 1L, NOTE),
                        "day", new CatalogColumnStatisticsDataDate(new Date(-1), null, 1L, 2L, NOTE),
                        "photo", new CatalogColumnStatisticsDataBinary(8L, 2.0, 3L, NOTE),
                        "paid", new CatalogColumnStatisticsDataBoolean(1L, 2L, 3L, NOTE)),
                NOTE);
        create();
        CATALOG.alterTableColumnStatistics(PATH, columns, false);
        CATALOG.alterTableStatistics(PATH, overall, false);
        CATALOG.renameTable(PATH, "u", false);
        ObjectPath renamed = new ObjectPath(DATABASE, "u");
        assertThat(CATALOG.getTableStatistics(renamed)).isEqualTo(overall);
        assertThat(CATALOG.getTableColumnStatistics(renamed))
                .usingRecursiveComparison()
                .isEqualTo(columns);

        create("region");
        CatalogPartitionSpec north = partition(Map.of("region", "a/b=c&d"));
        CATALOG.alterPartitionStatistics(PATH, north, overall, false);
        CATALOG.alterPartitionColumnStatistics(PATH, north, columns, false);
        assertThat(CATALOG.getPartitionStatistics(PATH, north)).isEqualTo(overall);
        assertThat(CATALOG.getPartitionColumnStatistics(PATH, north))
                .usingRecursiveComparison()
                .isEqualTo(columns);
        assertThatThrownBy(() -> CATALOG.alterTableColumnStatistics(PATH, columns, false))
                .isInstanceOf(TablePartitionedException.class);
    }

    @Test
    void partitionsAreFilteredByTypedValuesAndNullMatchesNoComparison() throws Exception {
        create("hour");
        Stream.of("9", "10", "__DEFAULT_PARTITION__").forEach(hour -> partition(Map.of("hour", hour)));
        ResolvedExpression hour = new FieldReferenceExpression("hour", DataTypes.INT(), 0, 0);
        ResolvedExpression late = call(BuiltInFunctionDefinitions.GREATER_THAN, hour, new ValueLiteralExpression(9));
        ResolvedExpression unknown = call(BuiltInFunctionDefinitions.IS_NULL, hour);

        assertThat(hours(late)).containsExactly("10");
        assertThat(hours(call(BuiltInFunctionDefinitions.NOT, late))).containsExactly("9");
        assertThat(hours(call(BuiltInFunctionDefinitions.OR, late, unknown)))
                .containsExactlyInAnyOrder("10", "__DEFAULT_PARTITION__");
        assertThat(hours(call(BuiltInFunctionDefinitions.AND, late, unknown))).isEmpty();
        assertThatThrownBy(() -> hours(call(BuiltInFunctionDefinitions.SIMILAR, hour, hour)))
                .isInstanceOf(UnsupportedOperationException.class);
    }

    @Test
    void aTableIsReadAsItWasAtATime() throws Exception {
        create();
        long now = Instant.now().plusSeconds(60).toEpochMilli();
        assertThat(((CatalogTable) CATALOG.getTable(PATH, now)).getSnapshot()).contains(now);
        assertThatThrownBy(() -> CATALOG.getTable(PATH, 1)).isInstanceOf(TableNotExistException.class);
    }

    @Test
    void anAlterationDoesNotUndoOneThatCameAfterItsRead() throws Exception {
        create();
        CatalogTable read = (CatalogTable) CATALOG.getTable(PATH);
        Server.open("other").alterTable(PATH, read.copy(NOTE), false);

        assertThatThrownBy(() -> CATALOG.alterTable(PATH, read.copy(Map.of("a", "b")), false))
                .isInstanceOf(CatalogException.class)
                .hasMessageContaining("changed by someone else");
        assertThat(CATALOG.getTable(PATH).getOptions()).isEqualTo(NOTE);
    }

    private static void create(String... partitionKeys) throws Exception {
        CATALOG.createTable(
                PATH,
                CatalogTable.newBuilder()
                        .schema(SCHEMA)
                        .partitionKeys(List.of(partitionKeys))
                        .build(),
                false);
    }

    private static CatalogPartitionSpec partition(Map<String, String> values) {
        CatalogPartitionSpec spec = new CatalogPartitionSpec(values);
        assertThatCode(() -> CATALOG.createPartition(PATH, spec, new CatalogPartitionImpl(NOTE, null), false))
                .doesNotThrowAnyException();
        return spec;
    }

    private static ResolvedExpression call(BuiltInFunctionDefinition function, ResolvedExpression... arguments) {
        return CallExpression.permanent(function, List.of(arguments), DataTypes.BOOLEAN());
    }

    private static List<String> hours(Expression filter) throws Exception {
        return CATALOG.listPartitionsByFilter(PATH, List.of(filter)).stream()
                .map(spec -> spec.getPartitionSpec().get("hour"))
                .toList();
    }
}
