package io.schemalog.flink.format;

import java.nio.ByteBuffer;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.table.data.RowData;

/** Puts the magic byte and a schema id before each JSON text. */
record FrameWriter(SerializationSchema<RowData> json, int schemaId) implements SerializationSchema<RowData> {
    @Override
    public void open(InitializationContext context) throws Exception {
        json.open(context);
    }

    @Override
    public byte[] serialize(RowData row) {
        byte[] text = json.serialize(row);
        return ByteBuffer.allocate(1 + Integer.BYTES + text.length)
                .put((byte) 0)
                .putInt(schemaId)
                .put(text)
                .array();
    }
}
