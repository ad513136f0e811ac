package io.schemalog.flink;

import io.schemalog.client.TableStatistics;
import io.schemalog.client.TableStatistics.OfColumn;
import io.schemalog.client.TableStatistics.Overall;
import java.time.DateTimeException;
import java.time.LocalDate;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.Function;
import org.apache.flink.table.catalog.exceptions.CatalogException;
import org.apache.flink.table.catalog.stats.CatalogColumnStatistics;
import org.apache.flink.table.catalog.stats.CatalogColumnStatisticsDataBase;
import org.apache.flink.table.catalog.stats.CatalogColumnStatisticsDataBinary;
import org.apache.flink.table.catalog.stats.CatalogColumnStatisticsDataBoolean;
import org.apache.flink.table.catalog.stats.CatalogColumnStatisticsDataDate;
import org.apache.flink.table.catalog.stats.CatalogColumnStatisticsDataDouble;
import org.apache.flink.table.catalog.stats.CatalogColumnStatisticsDataLong;
import org.apache.flink.table.catalog.stats.CatalogColumnStatisticsDataString;
import org.apache.flink.table.catalog.stats.CatalogTableStatistics;
import org.apache.flink.table.catalog.stats.Date;

/** Flink's statistics, to and from the server's. What Flink calls -1 is null there. */
final class StatisticsCodec {
    private StatisticsCodec() {}

    static TableStatistics encode(CatalogTableStatistics table) {
        Overall overall = new Overall(
                known(table.getRowCount()),
                known(table.getFileCount()),
                known(table.getTotalSize()),
                known(table.getRawDataSize()),
                table.getProperties());
        return new TableStatistics(overall, null, null);
    }

    static TableStatistics encode(CatalogColumnStatistics table) {
        Map<String, OfColumn> columns = new TreeMap<>();
        table.getColumnStatisticsData().forEach((name, data) -> columns.put(name, encode(data)));
        return new TableStatistics(null, columns, table.getProperties());
    }

    static CatalogTableStatistics overall(TableStatistics stored) {
        Overall overall = stored.overall();
        if (overall == null) {
            return CatalogTableStatistics.UNKNOWN;
        }
        return new CatalogTableStatistics(
                Objects.requireNonNullElse(overall.rowCount(), -1L),
                Objects.requireNonNullElse(overall.fileCount(), -1),
                Objects.requireNonNullElse(overall.totalSize(), -1L),
                Objects.requireNonNullElse(overall.rawDataSize(), -1L),
                overall.properties());
    }

    static CatalogColumnStatistics columns(TableStatistics stored) {
        if (stored.columns().isEmpty() && stored.properties().isEmpty()) {
            return CatalogColumnStatistics.UNKNOWN;
        }
        Map<String, CatalogColumnStatisticsDataBase> columns = new HashMap<>();
        stored.columns().forEach((name, column) -> columns.put(name, decode(column)));
        return new CatalogColumnStatistics(columns, stored.properties());
    }

    private static OfColumn encode(CatalogColumnStatisticsDataBase data) {
        if (data instanceof CatalogColumnStatisticsDataLong whole) {
            return ranged("long", whole.getMin(), whole.getMax(), whole.getNdv(), data);
        }
        if (data instanceof CatalogColumnStatisticsDataDouble real) {
            return ranged("double", real.getMin(), real.getMax(), real.getNdv(), data); // NaN is written as text
        }
        if (data instanceof CatalogColumnStatisticsDataDate date) {
            return ranged("date", iso(date.getMin()), iso(date.getMax()), date.getNdv(), data);
        }
        if (data instanceof CatalogColumnStatisticsDataString text) {
            return sized("string", text.getMaxLength(), text.getAvgLength(), text.getNdv(), data);
        }
        if (data instanceof CatalogColumnStatisticsDataBinary bytes) {
            return sized("binary", bytes.getMaxLength(), bytes.getAvgLength(), null, data);
        }
        if (data instanceof CatalogColumnStatisticsDataBoolean flag) {
            return new OfColumn(
                    "boolean",
                    null,
                    null,
                    null,
                    flag.getNullCount(),
                    null,
                    null,
                    flag.getTrueCount(),
                    flag.getFalseCount(),
                    flag.getProperties());
        }
        throw new CatalogException("Statistics of the class " + data.getClass().getName() + " cannot be stored.");
    }

    private static CatalogColumnStatisticsDataBase decode(OfColumn column) {
        Long ndv = column.ndv();
        Long nulls = column.nullCount();
        Map<String, String> properties = column.properties();
        return switch (column.kind()) {
            case "long" ->
                new CatalogColumnStatisticsDataLong(
                        bound(column.min(), Long::valueOf), bound(column.max(), Long::valueOf), ndv, nulls, properties);
            case "double" ->
                new CatalogColumnStatisticsDataDouble(
                        bound(column.min(), Double::valueOf),
                        bound(column.max(), Double::valueOf),
                        ndv,
                        nulls,
                        properties);
            case "date" ->
                new CatalogColumnStatisticsDataDate(
                        bound(column.min(), StatisticsCodec::date),
                        bound(column.max(), StatisticsCodec::date),
                        ndv,
                        nulls,
                        properties);
            case "string" ->
                new CatalogColumnStatisticsDataString(column.maxLength(), column.avgLength(), ndv, nulls, properties);
            case "binary" ->
                new CatalogColumnStatisticsDataBinary(column.maxLength(), column.avgLength(), nulls, properties);
            case "boolean" ->
                new CatalogColumnStatisticsDataBoolean(column.trueCount(), column.falseCount(), nulls, properties);
            default -> throw new CatalogException("Flink has no statistics of the kind " + column.kind() + ".");
        };
    }

    private static OfColumn ranged(
            String kind, Object min, Object max, Long ndv, CatalogColumnStatisticsDataBase data) {
        return new OfColumn(kind, min, max, ndv, data.getNullCount(), null, null, null, null, data.getProperties());
    }

    private static OfColumn sized(String kind, Long max, Double mean, Long ndv, CatalogColumnStatisticsDataBase data) {
        return new OfColumn(kind, null, null, ndv, data.getNullCount(), max, mean, null, null, data.getProperties());
    }

    private static <T extends Number> T known(T count) {
        return count.longValue() == -1 ? null : count;
    }

    /** A bound that another writer gave in a form of its own is unknown: it must not stop queries. */
    private static <T> T bound(Object stored, Function<String, T> parse) {
        try {
            return stored == null ? null : parse.apply(stored.toString());
        } catch (NumberFormatException | DateTimeException e) {
            return null;
        }
    }

    private static String iso(Date date) {
        return date == null
                ? null
                : LocalDate.ofEpochDay(date.getDaysSinceEpoch()).toString();
    }

    private static Date date(String iso) {
        return new Date(LocalDate.parse(iso).toEpochDay());
    }
}
