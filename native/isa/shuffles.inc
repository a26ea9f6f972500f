// Byte shuffles, shared by the instruction sets that have them. The including file defines
// `Vector`, `Narrow` and `Wide`. The last two are the smallest and the largest block within which
// one instruction can move any byte to any position.

constexpr int kLane = Wide::kBytes, kLanes = kVector / kLane;

// Shuffles that reverse the order of the elements in a block, for each element size. If the size
// does not divide the block, `forward` fills it from its first byte and `backward` from its last.
template <int kSize>
struct Reversals {
  Byte forward[9][kSize] = {}, backward[9][kSize] = {};

  constexpr Reversals() {
    for (int element = 1; element <= 8; ++element) {
      for (int at = 0; at < kSize / element * element; ++at) {
        const int source = kSize - (at / element + 1) * element + at % element;
        forward[element][at] = Byte(source);
        backward[element][kSize - 1 - at] = Byte(kSize - 1 - source);
      }
    }
  }
};

template <class Block>
void reverse_blocks(const Rows& rows, Index element, Index bytes) {
  constexpr int kSize = Block::kBytes;
  static constexpr Reversals<kSize> kReversals;
  const Block forward = Block::load(kReversals.forward[element]);
  const Block backward = Block::load(kReversals.backward[element]);
  const Index last = bytes - kSize, advance = kSize / int(element) * element;
  for_rows(rows, [=](const Byte* in, Byte* out) {
    const Byte* lowest = in + element - bytes;
    Block::load(lowest).shuffled(backward).store(out + last);
    for (Index at = 0; at <= last; at += advance) {
      Block::load(lowest + last - at).shuffled(forward).store(out + at);
    }
  });
  // The last forward store ended inside an element, so rewrite that element.
  if (advance != kSize) {
    const Index at = (last / advance + 1) * advance;
    copy(rows.shifted(-at, at), element);
  }
}

void reverse(const Rows& rows, Index element, Index bytes) {
  if (bytes < Wide::kBytes) return reverse_blocks<Narrow>(rows, element, bytes);
  reverse_blocks<Wide>(rows, element, bytes);
}

// One shuffle puts the first and the last kSize bytes into the two halves of a block.
template <int kSize>
void pick_ends(const Rows& rows, const Byte* index, Index bytes) {
  if constexpr (kSize > 2) {
    if (bytes < kSize) return pick_ends<kSize / 2>(rows, index, bytes);
  }
  const Index last = bytes - kSize;
  Byte ends[16] = {};
  std::memcpy(ends, index, kSize);
  std::memcpy(ends + 8, index + last, kSize);
  for_rows(rows, [last, order = Narrow::load(ends)](const Byte* in, Byte* out) {
    Byte picked[16];
    Narrow::load(in).shuffled(order).store(picked);
    std::memcpy(out, picked, kSize);
    std::memcpy(out + last, picked + 8, kSize);
  });
}

void pick(const Rows& rows, const Byte* index, Index bytes) { pick_ends<8>(rows, index, bytes); }

// Local copies of the pieces. They can stay in registers, since no store through Byte* aliases
// them.
template <int kPieces, int kPlaces>
struct HeldPieces {
  explicit HeldPieces(const Piece* pieces) {
    for (int p = 0; p < kPieces; ++p) {
      fill[p] = Narrow::load(pieces[p].fill);
      for (int place = 0; place < kPlaces; ++place) {
        from[p][place] = pieces[p].in[place];
        index[p][place] = Narrow::load(pieces[p].index[place]);
      }
    }
  }

  Narrow of(const Byte* row, int p) const {
    Narrow piece = fill[p];
    for (int place = 0; place < kPlaces; ++place) {
      piece = piece | Narrow::load(row + from[p][place]).shuffled(index[p][place]);
    }
    return piece;
  }

  Index from[kPieces][kPlaces];
  Narrow index[kPieces][kPlaces], fill[kPieces];
};

// One instantiation per kind of row, so that the loop for short rows fits in registers.
template <int kPieces, int kPlaces, Frame::Middle kMiddle>
void write_framed(const Rows& rows, const Frame& frame) {
  const HeldPieces<kPieces, kPlaces> pieces(frame.pieces);
  const Index from = frame.in, to = frame.out, bytes = frame.bytes, row_bytes = frame.row_bytes;
  const int head = frame.head;
  const auto write_row = [&](const Byte* in, Byte* out) {
    pieces.of(in, 0).store(out);
    if constexpr (kMiddle == Frame::Middle::any) {
      if (bytes) copy_vectors(in + from, out + to, bytes);
    } else if constexpr (kMiddle == Frame::Middle::few_vectors) {
      const Index last = bytes - kVector;
      for (Index at = 0; at < last; at += kVector)
        Vector::load(in + from + at).store(out + to + at);
      Vector::load(in + from + last).store(out + to + last);
    }
    for (int p = 1; p < kPieces; ++p) {
      const bool is_tail = kMiddle == Frame::Middle::none ? p == kPieces - 1 : p >= head;
      pieces.of(in, p).store(out + p * Piece::kBytes +
                             (is_tail ? row_bytes - kPieces * Piece::kBytes : 0));
    }
  };
  if constexpr (kMiddle == Frame::Middle::any) return for_rows_of(rows, row_bytes, write_row);
  for_rows(rows, write_row);
}

template <int kPieces, int kPlaces>
Frame::Write framer_of(Frame::Middle middle) {
  using Middle = Frame::Middle;
  if (middle == Middle::none) return write_framed<kPieces, kPlaces, Middle::none>;
  if (middle == Middle::any) return write_framed<kPieces, kPlaces, Middle::any>;
  return write_framed<kPieces, kPlaces, Middle::few_vectors>;
}

template <int kPieces = Frame::kMaxPieces>
Frame::Write framer(const Frame& frame) {
  if constexpr (kPieces > 1) {
    if (frame.count < kPieces) return framer<kPieces - 1>(frame);
  }
  return (frame.needs_both ? framer_of<kPieces, 2> : framer_of<kPieces, 1>)(frame.middle);
}

// Rows of `kPieces` pieces. A row shorter than one piece is two stores of `kStore` bytes.
template <int kPieces, int kStore, int kPlaces>
void shuffle_pieces(const Byte* in, const Index* offsets, Index count, Byte* out,
                    const RowShuffle& shuffle, const Byte* fill_row) {
  constexpr Index kPiece = Piece::kBytes;
  const Index bytes = shuffle.bytes;
  const HeldPieces<kPieces, kPlaces> pieces(shuffle.pieces);
  const Index last = bytes - kStore;
  const auto to = [last](int p) { return p + 1 < kPieces ? p * kPiece : last; };
  const auto store = [&](Narrow piece, int p) {
    if constexpr (kStore == kPiece) return piece.store(out + to(p));
    Byte picked[kPiece];
    piece.store(picked);
    std::memcpy(out, picked, kStore);
    std::memcpy(out + last, picked + last, kStore);
  };
  for (const Index* end = offsets + count; offsets != end; ++offsets, out += bytes) {
    if (*offsets == Piece::kFill) {
      for (int p = 0; p < kPieces; ++p) store(Narrow::load(fill_row + (p ? to(p) : 0)), p);
      continue;
    }
    const Byte* row = in + *offsets;
    for (int p = 0; p < kPieces; ++p) store(pieces.of(row, p), p);
  }
}

template <int kPieces = RowShuffle::kMaxPieces, int kStore = Piece::kBytes>
RowShuffle::Write shuffler(const RowShuffle& shuffle) {
  if constexpr (kPieces > 1) {
    if (shuffle.bytes <= (kPieces - 1) * kStore) return shuffler<kPieces - 1>(shuffle);
  } else if constexpr (kStore > 1) {
    if (shuffle.bytes < kStore) return shuffler<1, kStore / 2>(shuffle);
  }
  return shuffle.needs_both ? shuffle_pieces<kPieces, kStore, 2>
                            : shuffle_pieces<kPieces, kStore, 1>;
}

// Chooses `kLane` input bytes to load, starting at the lowest `wanted` offset, and returns their
// start. Writes the `index` that picks the wanted bytes among them, and marks those as done.
inline std::uint16_t cover_lane(std::uint16_t (&wanted)[kLane], Index in_bytes, Byte* index) {
  auto window = std::uint16_t(in_bytes - kLane);
  for (const std::uint16_t offset : wanted) window = offset < window ? offset : window;
  for (int at = 0; at < kLane; ++at) {
    const auto distance = std::uint16_t(wanted[at] - window);
    index[at] = distance < kLane ? Byte(distance) : kSkip;
    wanted[at] = distance < kLane ? Shuffles::kFill : wanted[at];
  }
  return window;
}

bool compile(Shuffles& shuffles, const std::uint16_t* sources) {
  const Index last = shuffles.out_bytes - kVector;
  Index count = 0;
  for (Index at = 0; at < shuffles.out_bytes; at += kVector) {
    std::uint16_t wanted[kLanes][kLane];
    std::memcpy(wanted, sources + (at < last ? at : last), sizeof wanted);
    for (bool done = false; !done; ++count) {
      if (count * kVector == Shuffles::kMaxIndexBytes) return false;
      Shuffles::Step& step = shuffles.steps[count];
      std::uint16_t all = Shuffles::kFill;
      for (int lane = 0; lane < kLanes; ++lane) {
        Byte* index = shuffles.index + count * kVector + lane * kLane;
        step.window[lane] = cover_lane(wanted[lane], shuffles.in_bytes, index);
        for (const std::uint16_t offset : wanted[lane]) all &= offset;
      }
      step.ends_vector = done = all == Shuffles::kFill;
    }
  }
  return true;
}

// Shuffles `kBlocks` blocks together, so that each entry of the table is loaded once for all.
template <int kBlocks>
inline void shuffle_blocks(const Byte* in, Index in_stride, Byte* out, Index out_stride,
                           const Shuffles& shuffles) {
  const Index last = shuffles.out_bytes - kVector;
  const Shuffles::Step* next = shuffles.steps;
  const Byte* indices = shuffles.index;
  for (Index start = 0; start < last + kVector; start += kVector) {
    const Index at = start < last ? start : last;
    Vector values[kBlocks];
    for (Vector& value : values) value = Vector::load(shuffles.fill + at);
    for (bool done = false; !done; ++next, indices += kVector) {
      const Vector index = Vector::load(indices);
      for (int i = 0; i < kBlocks; ++i) {
        values[i] = values[i].with_picks(in + i * in_stride, next->window, index);
      }
      done = next->ends_vector;
    }
    for (int i = 0; i < kBlocks; ++i) values[i].store(out + i * out_stride + at);
  }
}

template <int kBlocks>
inline void shuffle_stripes(const Rows& blocks, const Stripes& stripes, const Shuffles& shuffles) {
  stripes.write(blocks, splat, [&, b = blocks](const Rows& rows) {
    for_rows(rows, [&](const Byte* in, Byte* out) {
      shuffle_blocks<kBlocks>(in, b.in_stride, out, b.out_stride, shuffles);
    });
  });
}

// Shuffles four blocks at a time, one from each quarter of the run. The hardware prefetcher then
// sees four sequential streams. Four adjacent blocks would look like one stream with jumps, which
// runs at half the speed when the data is not in the cache.
void shuffle(const Rows& blocks, const Stripes& stripes, const Shuffles& shuffles) {
  const Rows b = blocks;
  constexpr int kStreams = Shuffles::kStreams;
  const Index quarter = b.count / kStreams;
  for (Index i = 0; i < quarter; ++i) {
    const Rows four{b.in + i * b.in_stride, quarter * b.in_stride, b.out + i * b.out_stride,
                    quarter * b.out_stride, kStreams};
    shuffle_stripes<kStreams>(four, stripes, shuffles);
  }
  for (Index i = kStreams * quarter; i < b.count; ++i) {
    shuffle_stripes<1>({b.in + i * b.in_stride, 0, b.out + i * b.out_stride, 0, 1}, stripes,
                       shuffles);
  }
}
