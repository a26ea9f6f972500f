#include "row_program.hpp"

#include <iterator>

namespace tensorpad {
namespace {

Index rows_per_block(Index row_bytes, bool in_place) {
  const Index bytes =
      row_bytes < tuning::kMinLongRowBytes ? tuning::kBlockBytes : 4 * tuning::kBlockBytes;
  return std::max<Index>(bytes / row_bytes, in_place ? tuning::kMinInPlaceRows : 1);
}

// Copies `count` elements in each row: row by row, or column by column if the rows are very short.
void copy_elements(const Kernels& kernels, const Rows& rows, Index element, Index count,
                   Index in_step, Index out_step) {
  if (count <= std::min<Index>(rows.count, tuning::kMaxColumns)) {
    for (Index i = 0; i < count; ++i)
      kernels.copy(rows.shifted(i * in_step, i * out_step), element);
    return;
  }
  for (Index i = 0; i < rows.count; ++i) {
    const Rows row = rows.shifted(i * rows.in_stride, i * rows.out_stride);
    kernels.copy({row.in, in_step, row.out, out_step, count}, element);
  }
}

}  // namespace

void splat(const Kernels& kernels, const Rows& rows, Index unit, Index bytes, bool streaming) {
  if (unit == bytes) return kernels.copy(rows, bytes);
  if (is_word(unit)) return (streaming ? kernels.stream_splat : kernels.splat)(rows, unit, bytes);
  const Index seeds = std::min<Index>(bytes / unit, 4);
  copy_elements(kernels, rows, unit, seeds, 0, unit);
  repeat(kernels, rows, seeds * unit, bytes);
}

void repeat(const Kernels& kernels, const Rows& rows, Index period, Index bytes) {
  const Rows within{rows.out, rows.out_stride, rows.out, rows.out_stride, rows.count};
  for (Index done = period, piece = period; done < bytes;) {
    kernels.copy(within.shifted(0, done), std::min(piece, bytes - done));
    done += piece;
    if (piece < tuning::kBlockBytes)
      piece = done;  // stop doubling at a size that still fits the cache
  }
}

RowProgram::RowProgram(const Plan& plan, const Kernels& kernels, Index begin, Index end,
                       bool streaming)
    : plan_(plan), kernels_(kernels) {
  const AxisMap& map = plan.row().map;
  if (map.span() > map.size) {
    add_spread_out(begin, end);
    return;
  }
  const Index stop = end_of_first_period(map, begin, end), element = plan.element;
  streaming_ = streaming && stop == end;
  add_runs(begin, stop);
  // Copy the data before the first border, because the prefetcher follows that long copy best.
  if (count_ > 1 && segments_[1].count > segments_[0].count) std::swap(segments_[0], segments_[1]);
  if (stop < end) {
    add({Kind::repeat, (stop - begin) * element, begin * element, end - begin});
  }
}

RowProgram::Segment& RowProgram::add(const Segment& segment) {
  assert(count_ < int(std::size(segments_)));
  return segments_[count_++] = segment;
}

void RowProgram::add_runs(Index begin, Index end) {
  const Level& row = plan_.row();
  for (Index at = begin; at < end;) {
    const Run run = row.map.run_at(at, end - at);
    if (run.is_fill()) {
      add_fill(at, at + run.length, row.fill[at >= row.map.before]);
    } else {
      add_data(at, run);
    }
    at += run.length;
  }
}

void RowProgram::add_data(Index at, const Run& run) {
  const Level& row = plan_.row();
  const Index element = plan_.element, bytes = run.length * element;
  const Index step = run.step * row.in_stride;
  Segment& segment =
      add({Kind::stride, run.start * row.in_stride, at * element, run.length, step, element});
  const bool can_shuffle = kernels_.pick && element <= 8;
  if (step == element || run.length == 1) {
    segment.kind = Kind::copy;
  } else if (step == 0 && is_word(element)) {
    segment.kind = Kind::edge;
  } else if (can_shuffle && bytes <= 16 && row.in_stride == element &&
             row.map.size * element >= 16) {
    const Index lowest = std::min(segment.in, segment.in + (run.length - 1) * step);
    const Index window = std::min(lowest, row.map.size * element - 16);
    Byte* index = segment.index;
    for (Index i = 0, source = segment.in - window; i < run.length; ++i, source += step) {
      for (Index byte = 0; byte < element; ++byte) *index++ = Byte(source + byte);
    }
    segment.kind = Kind::pick;
    segment.in = window;
  } else if (step == 0) {
    segment.kind = Kind::edge;
  } else if (can_shuffle && bytes >= 16 && step == -element) {
    segment.kind = Kind::reverse;
  }
}

// Interior padding: fill everything, then scatter the data over it.
void RowProgram::add_spread_out(Index begin, Index end) {
  const Level& row = plan_.row();
  const AxisMap& map = row.map;
  const Index body = std::clamp(map.before, begin, end), pitch = map.interior + 1;
  add_fill(begin, body, row.fill[0]);
  add_fill(body, end, row.fill[1]);
  if (body == end) return;
  const Index first = (body - map.before + pitch - 1) / pitch;
  const Index count = std::min((end - map.before + pitch - 1) / pitch, map.size) - first;
  if (count <= 0) return;
  add({Kind::stride, first * row.in_stride, (map.before + first * pitch) * plan_.element, count,
       row.in_stride, count > 1 ? pitch * plan_.element : 0});
}

void RowProgram::add_fill(Index begin, Index end, const Byte* fill) {
  if (fill && begin < end) {
    add({Kind::fill, 0, begin * plan_.element, end - begin, 0, 0, fill});
  }
}

Index RowProgram::passes() const {
  Index passes = 0;
  for (int i = 0; i < count_; ++i) {
    const Segment& segment = segments_[i];
    const Index unit = segment.kind == Kind::fill ? plan_.fill_unit : plan_.element;
    const bool splats = segment.kind == Kind::fill || segment.kind == Kind::edge;
    if (segment.kind == Kind::stride) {
      passes += segment.count;
    } else if (segment.kind == Kind::repeat || (splats && !is_word(unit))) {
      passes += std::min<Index>(segment.count, 8);
    } else {
      passes += segment.kind == Kind::reverse ? 2 : 1;
    }
  }
  return passes;
}

void RowProgram::run(const Rows& rows, Index fill_offset, Index fill_stride) const {
  const Index row_bytes = plan_.row().length * plan_.element;
  const bool one_pass = count_ == 1 && segments_[0].kind == Kind::copy;
  const bool one_block = one_pass || rows.count * row_bytes <= tuning::kBlockBytes;
  const Index most = one_block ? rows.count : rows_per_block(row_bytes, plan_.in_place);
  for (Index done = 0; done < rows.count; done += most) {
    Rows block = rows.shifted(done * rows.in_stride, done * rows.out_stride);
    block.count = std::min(most, rows.count - done);
    for (int i = 0; i < count_; ++i) {
      const Segment& segment = segments_[i];
      if (segment.kind == Kind::fill) {
        const Byte* fill = segment.fill + fill_offset + done * fill_stride;
        const Rows border{fill, fill_stride, block.out + segment.out, block.out_stride,
                          block.count};
        splat(kernels_, border, plan_.fill_unit, segment.count * plan_.element, streaming_);
      } else {
        apply(segment, block);
      }
    }
  }
}

void RowProgram::apply(const Segment& segment, const Rows& block) const {
  const Index element = plan_.element, bytes = segment.count * element;
  if (segment.kind == Kind::repeat) {
    return repeat(kernels_, block.shifted(0, segment.out), segment.in, bytes);
  }
  const Rows rows = block.shifted(segment.in, segment.out);
  switch (segment.kind) {
    case Kind::copy:
      if (plan_.in_place && rows.in == rows.out) return;
      return (streaming_ ? kernels_.stream_copy : kernels_.copy)(rows, bytes);
    case Kind::reverse:
      return kernels_.reverse(rows, element, bytes);
    case Kind::pick:
      return kernels_.pick(rows, segment.index, bytes);
    case Kind::edge:
      return splat(kernels_, rows, element, bytes, streaming_);
    default:
      copy_elements(kernels_, rows, element, segment.count, segment.in_step, segment.out_step);
  }
}

}  // namespace tensorpad
