package io.schemalog.flink;

import io.schemalog.client.TableDefinition.Column;
import java.util.List;
import java.util.Objects;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.catalog.exceptions.CatalogException;
import org.apache.flink.table.expressions.DefaultSqlFactory;
import org.apache.flink.table.expressions.Expression;
import org.apache.flink.table.expressions.ResolvedExpression;
import org.apache.flink.table.expressions.SqlCallExpression;
import org.apache.flink.table.types.AbstractDataType;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.utils.LogicalTypeParser;
import org.apache.flink.table.types.utils.TypeConversions;

/** Physical, computed and metadata columns, to and from the server's. */
record ColumnCodec(ClassLoader classLoader) {
    List<Column> encode(Schema schema) {
        return schema.getColumns().stream().map(ColumnCodec::encode).toList();
    }

    /** Flink refuses a key that may be null, which other writers may declare. */
    Schema.Builder decode(List<Column> columns, List<String> key) {
        Schema.Builder schema = Schema.newBuilder();
        for (Column column : columns) {
            if (column.expression() != null) {
                schema.columnByExpression(column.name(), column.expression());
            } else if (column.metadataKey() != null) {
                String from = column.metadataKey().isEmpty() ? null : column.metadataKey();
                schema.columnByMetadata(column.name(), type(column), from, column.virtual());
            } else {
                schema.column(
                        column.name(),
                        key.contains(column.name()) ? type(column).notNull() : type(column));
            }
            schema.withComment(column.comment());
        }
        return schema;
    }

    /**
     * Flink sees an enum as STRING and knows no defaults. Where it has not changed a column's type, what the server
     * knew about it is kept.
     */
    Column keeping(Column old, Column column, boolean wasKey) {
        if (old == null || old.sqlType() == null) {
            return column;
        }
        DataType oldType = wasKey ? type(old).notNull() : type(old);
        boolean isSame =
                column.sqlType() == null ? column.expression().equals(old.expression()) : oldType.equals(type(column));
        if (!isSame) {
            return column;
        }
        return new Column(
                column.name(),
                old.sqlType(),
                old.type(),
                column.comment(),
                old.defaultJson(),
                column.expression(),
                column.metadataKey(),
                column.virtual());
    }

    static String sql(Expression expression) {
        if (expression instanceof SqlCallExpression call) {
            return call.getSqlExpression();
        }
        if (expression instanceof ResolvedExpression resolved) {
            return resolved.asSerializableString(DefaultSqlFactory.INSTANCE);
        }
        throw unresolved(expression.asSummaryString());
    }

    private static Column encode(Schema.UnresolvedColumn column) {
        String name = column.getName();
        String comment = column.getComment().orElse(null);
        if (column instanceof Schema.UnresolvedComputedColumn computed) {
            Expression expression = computed.getExpression();
            String type = expression instanceof ResolvedExpression resolved ? sql(resolved.getOutputDataType()) : null;
            return new Column(name, type, null, comment, null, sql(expression), null, false);
        }
        if (column instanceof Schema.UnresolvedMetadataColumn metadata) {
            String key = Objects.requireNonNullElse(metadata.getMetadataKey(), "");
            return new Column(name, sql(metadata.getDataType()), null, comment, null, null, key, metadata.isVirtual());
        }
        return Column.of(name, sql(((Schema.UnresolvedPhysicalColumn) column).getDataType()), comment);
    }

    private static String sql(AbstractDataType<?> type) {
        if (type instanceof DataType resolved) {
            return resolved.getLogicalType().asSerializableString();
        }
        throw unresolved(type.toString());
    }

    private DataType type(Column column) {
        try {
            return TypeConversions.fromLogicalToDataType(LogicalTypeParser.parse(column.sqlType(), classLoader));
        } catch (ValidationException e) {
            throw new CatalogException(
                    "Flink cannot read the type of the column \"" + column.name() + "\": " + e.getMessage(), e);
        }
    }

    private static CatalogException unresolved(String what) {
        return new CatalogException(what + " is not resolved. Create the table through a TableEnvironment.");
    }
}
