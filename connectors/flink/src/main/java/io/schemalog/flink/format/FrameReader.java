package io.schemalog.flink.format;

import java.io.IOException;
import java.util.Arrays;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.table.data.RowData;
import org.apache.flink.util.Collector;

/**
 * Skips the schema id or guid before a JSON text. No text starts with the byte 0 or 1, so one that names its schema in
 * a header, which Flink does not show to formats, passes as it is.
 */
record FrameReader(DeserializationSchema<RowData> json) implements DeserializationSchema<RowData> {
    private static final int ID_FRAME_BYTES = 5;
    private static final int GUID_FRAME_BYTES = 17;

    @Override
    public void open(InitializationContext context) throws Exception {
        json.open(context);
    }

    @Override
    public RowData deserialize(byte[] message) throws IOException {
        return json.deserialize(text(message));
    }

    @Override
    public void deserialize(byte[] message, Collector<RowData> out) throws IOException {
        json.deserialize(text(message), out);
    }

    @Override
    public boolean isEndOfStream(RowData row) {
        return false;
    }

    @Override
    public TypeInformation<RowData> getProducedType() {
        return json.getProducedType();
    }

    /** A frame that is cut short is left on, to fail or be skipped as any other bad JSON is. */
    private static byte[] text(byte[] message) {
        if (message == null || message.length == 0) {
            return message;
        }
        int size = message[0] == 0 ? ID_FRAME_BYTES : message[0] == 1 ? GUID_FRAME_BYTES : 0;
        return size == 0 || message.length <= size ? message : Arrays.copyOfRange(message, size, message.length);
    }
}
