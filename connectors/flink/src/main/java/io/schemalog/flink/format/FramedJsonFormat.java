package io.schemalog.flink.format;

import io.schemalog.client.SchemaApi;
import io.schemalog.flink.Connection;
import java.util.HashSet;
import java.util.Set;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.format.DecodingFormat;
import org.apache.flink.table.connector.format.EncodingFormat;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.factories.DeserializationFormatFactory;
import org.apache.flink.table.factories.DynamicTableFactory;
import org.apache.flink.table.factories.Factory;
import org.apache.flink.table.factories.FactoryUtil;
import org.apache.flink.table.factories.SerializationFormatFactory;
import org.apache.flink.table.types.DataType;

/** JSON in Confluent's framing. Flink's own 'json' format does the JSON, and takes its usual options. */
public final class FramedJsonFormat implements DeserializationFormatFactory, SerializationFormatFactory {
    private static final ConfigOption<String> SUBJECT =
            ConfigOptions.key("subject").stringType().noDefaultValue();
    private static final String TIMESTAMP_FORMAT = "timestamp-format.standard";

    @Override
    public String factoryIdentifier() {
        return "schemalog-json";
    }

    @Override
    public Set<ConfigOption<?>> requiredOptions() {
        return Set.of();
    }

    @Override
    public Set<ConfigOption<?>> optionalOptions() {
        Set<ConfigOption<?>> options =
                new HashSet<>(json(DeserializationFormatFactory.class).optionalOptions());
        options.addAll(Set.of(SUBJECT, Connection.URL, Connection.TOKEN, Connection.CA_FILE));
        return options;
    }

    @Override
    public DecodingFormat<DeserializationSchema<RowData>> createDecodingFormat(
            DynamicTableFactory.Context context, ReadableConfig options) {
        DecodingFormat<DeserializationSchema<RowData>> json =
                json(DeserializationFormatFactory.class).createDecodingFormat(context, jsonOptions(options));
        return new DecodingFormat<>() {
            @Override
            public DeserializationSchema<RowData> createRuntimeDecoder(
                    DynamicTableSource.Context source, DataType type) {
                return new FrameReader(json.createRuntimeDecoder(source, type));
            }

            @Override
            public ChangelogMode getChangelogMode() {
                return json.getChangelogMode();
            }
        };
    }

    @Override
    public EncodingFormat<SerializationSchema<RowData>> createEncodingFormat(
            DynamicTableFactory.Context context, ReadableConfig options) {
        EncodingFormat<SerializationSchema<RowData>> json =
                json(SerializationFormatFactory.class).createEncodingFormat(context, jsonOptions(options));
        int schemaId = latestId(options);
        return new EncodingFormat<>() {
            @Override
            public SerializationSchema<RowData> createRuntimeEncoder(DynamicTableSink.Context sink, DataType type) {
                return new FrameWriter(json.createRuntimeEncoder(sink, type), schemaId);
            }

            @Override
            public ChangelogMode getChangelogMode() {
                return json.getChangelogMode();
            }
        };
    }

    /** Asked for while planning, so that a running job needs neither the registry nor a token. */
    private static int latestId(ReadableConfig options) {
        String subject = options.get(SUBJECT);
        if (subject == null || options.get(Connection.URL) == null) {
            throw new ValidationException(
                    "To write, the format 'schemalog-json' needs its options 'url' and 'subject'.");
        }
        SchemaApi.Version latest = Connection.client(options).schemas().get(subject, "latest");
        if (!latest.format().equals("JSON")) {
            throw new ValidationException(
                    "The subject \"" + subject + "\" is " + latest.format() + ", not JSON Schema.");
        }
        return latest.id();
    }

    private ReadableConfig jsonOptions(ReadableConfig options) {
        Configuration json = new Configuration();
        json.setString(TIMESTAMP_FORMAT, "ISO-8601"); // what JSON Schema's date-time is
        for (ConfigOption<?> option : json(DeserializationFormatFactory.class).optionalOptions()) {
            options.getOptional(option).ifPresent(value -> json.setString(option.key(), value.toString()));
        }
        return json;
    }

    private static <T extends Factory> T json(Class<T> kind) {
        return FactoryUtil.discoverFactory(FramedJsonFormat.class.getClassLoader(), kind, "json");
    }
}
