package io.schemalog.flink;

import java.math.BigDecimal;
import java.time.DateTimeException;
import java.time.LocalDate;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.IntPredicate;
import java.util.function.Predicate;
import org.apache.flink.table.expressions.CallExpression;
import org.apache.flink.table.expressions.Expression;
import org.apache.flink.table.expressions.FieldReferenceExpression;
import org.apache.flink.table.expressions.ResolvedExpression;
import org.apache.flink.table.expressions.ValueLiteralExpression;
import org.apache.flink.table.functions.BuiltInFunctionDefinitions;
import org.apache.flink.table.functions.FunctionDefinition;

/**
 * Judges partitions by a query's filters, in SQL's three-valued logic.
 *
 * <p>The planner drops these filters from the query, so an answer must be exact. Anything else throws
 * UnsupportedOperationException, on which the planner lists all partitions and prunes them itself.
 */
final class PartitionFilter implements Predicate<Map<String, String>> {
    private static final Map<FunctionDefinition, IntPredicate> COMPARISONS = Map.of(
            BuiltInFunctionDefinitions.EQUALS, order -> order == 0,
            BuiltInFunctionDefinitions.NOT_EQUALS, order -> order != 0,
            BuiltInFunctionDefinitions.LESS_THAN, order -> order < 0,
            BuiltInFunctionDefinitions.LESS_THAN_OR_EQUAL, order -> order <= 0,
            BuiltInFunctionDefinitions.GREATER_THAN, order -> order > 0,
            BuiltInFunctionDefinitions.GREATER_THAN_OR_EQUAL, order -> order >= 0);

    private final List<Expression> filters;
    private final String nullName;

    PartitionFilter(List<Expression> filters, String nullName) {
        this.filters = filters;
        this.nullName = Objects.requireNonNullElse(nullName, "__DEFAULT_PARTITION__");
    }

    @Override
    public boolean test(Map<String, String> spec) {
        return filters.stream().allMatch(filter -> Boolean.TRUE.equals(value(filter, spec)));
    }

    /** Null, or a Boolean, BigDecimal, String or LocalDate. */
    private Object value(Expression expression, Map<String, String> spec) {
        if (expression instanceof FieldReferenceExpression field && spec.containsKey(field.getName())) {
            String text = spec.get(field.getName());
            return text.equals(nullName) ? null : parse(text, field);
        }
        if (expression instanceof ValueLiteralExpression literal) {
            Class<?> type = literal.getOutputDataType().getLogicalType().getDefaultConversion();
            return literal.isNull()
                    ? null
                    : parse(literal.getValueAs(type).map(Object::toString).orElse(""), literal);
        }
        if (expression instanceof CallExpression call) {
            return call(
                    call,
                    call.getChildren().stream().map(child -> value(child, spec)).toList());
        }
        throw unsupported(expression);
    }

    private static Boolean call(CallExpression call, List<Object> arguments) {
        FunctionDefinition function = call.getFunctionDefinition();
        boolean hasNull = arguments.stream().anyMatch(Objects::isNull);
        if (function == BuiltInFunctionDefinitions.AND || function == BuiltInFunctionDefinitions.OR) {
            Boolean decisive = function == BuiltInFunctionDefinitions.OR;
            return arguments.contains(decisive) ? decisive : hasNull ? null : Boolean.valueOf(!decisive);
        }
        if (function == BuiltInFunctionDefinitions.IS_NULL || function == BuiltInFunctionDefinitions.IS_NOT_NULL) {
            return hasNull == (function == BuiltInFunctionDefinitions.IS_NULL);
        }
        if (function == BuiltInFunctionDefinitions.NOT) {
            return hasNull ? null : Boolean.valueOf(arguments.contains(false));
        }
        if (COMPARISONS.containsKey(function)) {
            return hasNull ? null : Boolean.valueOf(COMPARISONS.get(function).test(order(call, arguments)));
        }
        throw unsupported(call);
    }

    private static int order(CallExpression call, List<Object> pair) {
        if (pair.get(0) instanceof BigDecimal left && pair.get(1) instanceof BigDecimal right) {
            return left.compareTo(right);
        }
        if (pair.get(0) instanceof String left && pair.get(1) instanceof String right) {
            return Arrays.compare(
                    left.codePoints().toArray(), right.codePoints().toArray());
        }
        if (pair.get(0) instanceof LocalDate left && pair.get(1) instanceof LocalDate right) {
            return left.compareTo(right);
        }
        if (pair.get(0) instanceof Boolean left && pair.get(1) instanceof Boolean right) {
            return left.compareTo(right);
        }
        throw unsupported(call);
    }

    private static Object parse(String text, ResolvedExpression typed) {
        try {
            return switch (typed.getOutputDataType().getLogicalType().getTypeRoot()) {
                case CHAR, VARCHAR -> text;
                case TINYINT, SMALLINT, INTEGER, BIGINT, DECIMAL -> new BigDecimal(text);
                case DATE -> LocalDate.parse(text);
                case BOOLEAN -> Boolean.valueOf(text);
                default -> throw unsupported(typed);
            };
        } catch (NumberFormatException | DateTimeException e) {
            throw unsupported(typed);
        }
    }

    private static UnsupportedOperationException unsupported(Expression expression) {
        return new UnsupportedOperationException(
                "Partitions cannot be listed by " + expression.asSummaryString() + ".");
    }
}
