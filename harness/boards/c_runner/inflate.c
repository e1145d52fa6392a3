/* Undoes DEFLATE as RFC 1951 defines it. It is here so that the runner needs no library but C's. */

#include "runner.h"

enum { LONGEST_CODE = 15, MOST_SYMBOLS = 288, END_OF_BLOCK = 256, LENGTH_SYMBOLS = 29, DISTANCE_SYMBOLS = 30 };

typedef struct {
  const uint8_t *in, *in_end;
  int bits_used; /* of the byte at `in` */
  uint8_t *out;
  size_t written, size;
  bool damaged;
} Inflater;

/* A canonical Huffman code: how many codes have each length, and the symbols in the order of their codes. */
typedef struct {
  uint16_t counts[LONGEST_CODE + 1], symbols[MOST_SYMBOLS];
} HuffmanCode;

static inline unsigned take_bit(Inflater *stream) {
  if (stream->in == stream->in_end) {
    stream->damaged = true;
    return 0;
  }
  unsigned bit = *stream->in >> stream->bits_used & 1;
  stream->in += stream->bits_used == 7;
  stream->bits_used = (stream->bits_used + 1) % 8;
  return bit;
}

static unsigned take_bits(Inflater *stream, unsigned count) {
  unsigned number = 0;
  for (unsigned place = 0; place < count; place++) number |= take_bit(stream) << place;
  return number;
}

static HuffmanCode huffman_code(const uint8_t *lengths, unsigned count) {
  HuffmanCode code = {{0}, {0}};
  unsigned listed = 0;
  for (unsigned length = 1; length <= LONGEST_CODE; length++)
    for (unsigned symbol = 0; symbol < count; symbol++)
      if (lengths[symbol] == length) {
        code.counts[length]++;
        code.symbols[listed++] = (uint16_t)symbol;
      }
  return code;
}

static unsigned take_symbol(Inflater *stream, const HuffmanCode *code) {
  unsigned rank = 0, shorter = 0; /* the place among the codes of this length, and how many are shorter */
  for (unsigned length = 1; length <= LONGEST_CODE; length++) {
    rank = 2 * rank + take_bit(stream);
    if (rank < code->counts[length]) return code->symbols[shorter + rank];
    rank -= code->counts[length];
    shorter += code->counts[length];
  }
  stream->damaged = true;
  return 0;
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
  HuffmanCode literals = huffman_code(lengths, literal_count);
  HuffmanCode distances = huffman_code(lengths + literal_count, distance_count);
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
  take_bits(stream, (unsigned)(8 - stream->bits_used) % 8);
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
  HuffmanCode header = huffman_code(header_lengths, sizeof order);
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
    is_last = take_bit(&stream);
    unsigned kind = take_bits(&stream, 2);
    bool read = kind == 0   ? inflate_stored_block(&stream)
                : kind == 1 ? inflate_fixed_block(&stream)
                            : kind == 2 && inflate_dynamic_block(&stream);
    if (!read || stream.damaged) return false;
  }
  return stream.written == size;
}
