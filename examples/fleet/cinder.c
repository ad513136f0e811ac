// A smart module that reads Cinder's frame. README.md says how to build it.
//
//   byte 0     0xC1
//   1 to 2     serial number, big-endian like the rest
//   3 to 6     seconds since 1970
//   7 to 8     hundredths of a degree Celsius, signed
//   9          the exclusive or of all bytes before

#include <stdint.h>

#define EXPORT(name) __attribute__((export_name(name)))

enum { PAGE_BYTES = 65536, FRAME_BYTES = 10, LONGEST_ANSWER = 96 };
enum { DECODED = 0, REFUSED = 1 };

// Every batch has a fresh instance, so nothing is ever freed.
EXPORT("alloc") uint8_t *alloc(uint32_t size) {
    uintptr_t page = __builtin_wasm_memory_grow(0, size / PAGE_BYTES + 1);
    return page == UINTPTR_MAX ? 0 : (uint8_t *)(page * PAGE_BYTES);
}

static uint8_t *put_text(uint8_t *out, const char *text) {
    while (*text) *out++ = *text++;
    return out;
}

static uint8_t *put_number(uint8_t *out, int64_t number) {
    if (number < 0) return put_number(put_text(out, "-"), -number);
    if (number > 9) out = put_number(out, number / 10);
    *out = '0' + number % 10;
    return out + 1;
}

static uint32_t big_endian(const uint8_t *bytes, int count) {
    uint32_t number = 0;
    while (count--) number = number << 8 | *bytes++;
    return number;
}

static const char *fault_in(const uint8_t *frame, uint32_t size) {
    if (size != FRAME_BYTES) return "a frame has 10 bytes";
    uint8_t sum = 0;
    for (int i = 0; i < FRAME_BYTES; i++) sum ^= frame[i];
    return sum ? "the checksum is wrong" : 0;
}

static uint8_t *put_reading(uint8_t *out, const uint8_t *frame) {
    out = put_number(put_text(out, "{\"serial\":"), big_endian(frame + 1, 2));
    out = put_number(put_text(out, ",\"seconds\":"), big_endian(frame + 3, 4));
    out = put_number(put_text(out, ",\"centidegrees\":"), (int16_t)big_endian(frame + 7, 2));
    return put_text(out, "}");
}

// In: for each record, its length and its bytes. Out: for each, a status, a length, and JSON or a reason.
EXPORT("decode") uint64_t decode(const uint8_t *in, uint32_t size) {
    uint32_t length, count = 0;
    for (uint32_t at = 0; at < size; at += 4 + length, count++) __builtin_memcpy(&length, in + at, 4);
    uint8_t *start = alloc(count * LONGEST_ANSWER), *out = start;
    if (!start) __builtin_trap();
    while (count--) {
        __builtin_memcpy(&length, in, 4);
        const char *fault = fault_in(in + 4, length);
        uint8_t *text = out + 5, *end = fault ? put_text(text, fault) : put_reading(text, in + 4);
        uint32_t written = end - text;
        *out = fault ? REFUSED : DECODED;
        __builtin_memcpy(out + 1, &written, 4);
        in += 4 + length;
        out = end;
    }
    return (uint64_t)(uintptr_t)start << 32 | (uint32_t)(out - start);
}
