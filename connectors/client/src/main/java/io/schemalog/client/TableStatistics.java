package io.schemalog.client;

import java.util.Map;

/**
 * Of a table or a partition. A figure that is null is unknown.
 *
 * @param properties those of the column statistics as a whole
 */
public record TableStatistics(Overall overall, Map<String, OfColumn> columns, Map<String, String> properties) {
    public record Overall(
            Long rowCount, Integer fileCount, Long totalSize, Long rawDataSize, Map<String, String> properties) {}

    /**
     * @param kind long, double, date, string, binary or boolean
     * @param min a number, or text for a date and for what JSON has no number for; so is {@code max}
     */
    public record OfColumn(
            String kind,
            Object min,
            Object max,
            Long ndv,
            Long nullCount,
            Long maxLength,
            Double avgLength,
            Long trueCount,
            Long falseCount,
            Map<String, String> properties) {}
}
