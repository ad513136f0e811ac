package io.schemalog.flink.format;

import java.util.Set;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.connector.format.DecodingFormat;
import org.apache.flink.table.connector.format.EncodingFormat;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.factories.DeserializationFormatFactory;
import org.apache.flink.table.factories.DynamicTableFactory;
import org.apache.flink.table.factories.SerializationFormatFactory;

/** Stands for an encoding that Flink cannot read, so that its table is listed and a query says why it fails. */
public abstract class RefusingFormat implements DeserializationFormatFactory, SerializationFormatFactory {
    private static final ConfigOption<String> REASON =
            ConfigOptions.key("reason").stringType().defaultValue("Flink ships no format for this topic's encoding.");

    RefusingFormat() {}

    abstract String reason(ReadableConfig options);

    @Override
    public DecodingFormat<DeserializationSchema<RowData>> createDecodingFormat(
            DynamicTableFactory.Context context, ReadableConfig options) {
        throw refusal("read", context, options);
    }

    @Override
    public EncodingFormat<SerializationSchema<RowData>> createEncodingFormat(
            DynamicTableFactory.Context context, ReadableConfig options) {
        throw refusal("written", context, options);
    }

    @Override
    public Set<ConfigOption<?>> requiredOptions() {
        return Set.of();
    }

    @Override
    public Set<ConfigOption<?>> optionalOptions() {
        return Set.of(REASON);
    }

    private ValidationException refusal(String verb, DynamicTableFactory.Context context, ReadableConfig options) {
        return new ValidationException(
                "The table " + context.getObjectIdentifier() + " cannot be " + verb + ". " + reason(options));
    }

    public static final class Protobuf extends RefusingFormat {
        @Override
        public String factoryIdentifier() {
            return "schemalog-protobuf";
        }

        @Override
        String reason(ReadableConfig options) {
            return "Its topic holds framed Protobuf, and Flink ships no format for that: its 'protobuf' format knows "
                    + "no schema ids. Copy the topic to Avro or JSON, or declare a table with a format of your own.";
        }
    }

    public static final class Unreadable extends RefusingFormat {
        @Override
        public String factoryIdentifier() {
            return "schemalog-unreadable";
        }

        @Override
        String reason(ReadableConfig options) {
            return options.get(REASON);
        }
    }
}
