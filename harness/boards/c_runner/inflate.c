/* Undoes DEFLATE as RFC 1951 defines it. It is here so that the runner needs no library but C's. */

#include "runner.h"

enum { LONGEST_CODE = 15, MOST_SYMBOLS = 288, END_OF_BLOCK = 256, LENGTH_SYMBOLS = 29, DISTANCE_SYMBOLS = 30 };

typedef struct {
  const uint8_t *in, *in_end;
  unsigned bits_used; /* of the byte at `in` */
  uint8_t *out;
  size_t written, size;
  bool damaged;
} Inflater;

/* Gives the code that each pattern of `bits` bits starts with, as 16 * symbol + length, or 0 if there is none. */
typedef struct {
  unsigned bits;
  uint16_t entries[1 << LONGEST_CODE];
} HuffmanCode;

/* Gives up to 16 bits, with zeros for those beyond the end. */
static inline unsigned peek_bits(const Inflater *stream, unsigned count) {
  const uint8_t *in = stream->in;
  size_t left = (size_t)(stream->in_end - in);
  uint32_t bits = (left > 0 ? in[0] : 0) | (left > 1 ? in[1] << 8 : 0) | (left > 2 ? in[2] << 16 : 0);
  return bits >> stream->bits_used & ((1u << count) - 1);
}

static inline unsigned take_bits(Inflater *stream, unsigned count) {
  unsigned bits = peek_bits(stream, count), used = stream->bits_used + count;
  if ((used + 7) / 8 > (size_t)(stream->in_end - stream->in)) {
    stream->damaged = true;
    return 0;
  }
  stream->in += used / 8;
  stream->bits_used = used % 8;
  return bits;
}

/* The codes count up, in the order of their lengths and then of their symbols. Their highest bit comes first. */
static void make_huffman_code(HuffmanCode *code, const uint8_t *lengths, unsigned count) {
  code->bits = 0;
  for (unsigned symbol = 0; symbol < count; symbol++)
    if (lengths[symbol] > code->bits) code->bits = lengths[symbol];
  memset(code->entries, 0, sizeof *code->entries << code->bits);
  for (unsigned length = 1, next = 0; length <= code->bits; length++, next *= 2)
    for (unsigned symbol = 0; symbol < count; symbol++) {
      if (lengths[symbol] != length) continue;
      unsigned pattern = 0;
      for (unsigned bit = 0; bit < length; bit++) pattern = 2 * pattern + (next >> bit & 1);
      for (; pattern < 1u << code->bits; pattern += 1u << length) code->entries[pattern] = (uint16_t)(16 * symbol + length);
      next++;
    }
}

static inline unsigned take_symbol(Inflater *stream, const HuffmanCode *code) {
  unsigned entry = code->entries[peek_bits(stream, code->bits)];
  if (!entry) stream->damaged = true;
  take_bits(stream, entry % 16);
  return entry / 16;
}

/* Lengths and distances come in groups of symbols, and each group from the third on has one more extra bit. */
static unsigned take_grouped(Inflater *stream, unsigned symbol, unsigned group_size) {
  if (symbol < group_size) return symbol;
  unsigned extra_bits = symbol / group_size - 1;
  return ((group_size + symbol % group_size) << extra_bits) + take_bits(stream, extra_bits);
}

static bool inflate_match(Inflater *stream, unsigned length_symbol, const HuffmanCode *distances) {
  if (length_symbol >= LENGTH_SYMBOLS) return false;
  size_t length = length_symbol == LENGTH_SYMBOLS - 1 ? 258 : 3 + take_grouped(stream, length_symbol, 4);
  unsigned distance_symbol = take_symbol(stream, distances);
  if (distance_symbol >= DISTANCE_SYMBOLS) return false;
  size_t distance = 1 + take_grouped(stream, distance_symbol, 2);
  if (distance > stream->written || length > stream->size - stream->written) return false;
  for (; length--; stream->written++) stream->out[stream->written] = stream->out[stream->written - distance];
  return true;
}

/* `lengths` has those of the literals' codes, and then those of the distances' codes. */
static bool inflate_symbols(Inflater *stream, const uint8_t *lengths, unsigned literal_count, unsigned distance_count) {
  static HuffmanCode literals, distances; /* too large for a small stack */
  make_huffman_code(&literals, lengths, literal_count);
  make_huffman_code(&distances, lengths + literal_count, distance_count);
  while (!stream->damaged) {
    unsigned symbol = take_symbol(stream, &literals);
    if (symbol == END_OF_BLOCK) return true;
    if (symbol > END_OF_BLOCK) {
      if (!inflate_match(stream, symbol - END_OF_BLOCK - 1, &distances)) return false;
    } else {
      if (stream->written == stream->size) return false;
      stream->out[stream->written++] = (uint8_t)symbol;
    }
  }
  return false;
}

static bool inflate_stored_block(Inflater *stream) {
  take_bits(stream, (8 - stream->bits_used) % 8);
  size_t length = take_bits(stream, 16), complement = take_bits(stream, 16);
  if ((length ^ complement) != 0xFFFF) return false;
  if (length > (size_t)(stream->in_end - stream->in) || length > stream->size - stream->written) return false;
  memcpy(stream->out + stream->written, stream->in, length);
  stream->in += length;
  stream->written += length;
  return true;
}

static bool inflate_fixed_block(Inflater *stream) {
  uint8_t lengths[MOST_SYMBOLS + DISTANCE_SYMBOLS];
  for (unsigned symbol = 0; symbol < MOST_SYMBOLS; symbol++)
    lengths[symbol] = symbol < 144 ? 8 : symbol < 256 ? 9 : symbol < 280 ? 7 : 8;
  memset(lengths + MOST_SYMBOLS, 5, DISTANCE_SYMBOLS);
  return inflate_symbols(stream, lengths, MOST_SYMBOLS, DISTANCE_SYMBOLS);
}

/* The block starts with the lengths of its codes, which are themselves in a Huffman code. */
static bool inflate_dynamic_block(Inflater *stream) {
  static const uint8_t order[] = {16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15};
  uint8_t header_lengths[sizeof order] = {0}, lengths[MOST_SYMBOLS + 32];
  unsigned literal_count = 257 + take_bits(stream, 5);
  unsigned distance_count = 1 + take_bits(stream, 5);
  unsigned header_count = 4 + take_bits(stream, 4);
  for (unsigned i = 0; i < header_count; i++) header_lengths[order[i]] = (uint8_t)take_bits(stream, 3);
  static HuffmanCode header;
  make_huffman_code(&header, header_lengths, sizeof order);
  for (unsigned known = 0, total = literal_count + distance_count; known < total;) {
    unsigned symbol = take_symbol(stream, &header), times = 1;
    if (symbol == 16) times = 3 + take_bits(stream, 2); /* the last length again */
    if (symbol == 17) times = 3 + take_bits(stream, 3); /* zeros */
    if (symbol == 18) times = 11 + take_bits(stream, 7);
    if (times > total - known || (symbol == 16 && !known)) return false;
    memset(lengths + known, symbol < 16 ? (int)symbol : symbol == 16 ? lengths[known - 1] : 0, times);
    known += times;
  }
  return inflate_symbols(stream, lengths, literal_count, distance_count);
}

bool rn_inflate(const void *packed, size_t packed_size, void *out, size_t size) {
  Inflater stream = {.in = packed, .in_end = (const uint8_t *)packed + packed_size, .out = out, .size = size};
  for (bool is_last = false; !is_last;) {
    is_last = take_bits(&stream, 1);
    unsigned kind = take_bits(&stream, 2);
    bool read = kind == 0   ? inflate_stored_block(&stream)
                : kind == 1 ? inflate_fixed_block(&stream)
                            : kind == 2 && inflate_dynamic_block(&stream);
    if (!read || stream.damaged) return false;
  }
  return stream.written == size;
}
