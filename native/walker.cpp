#include "walker.hpp"

namespace tensorpad {
namespace {

Cursor enter(const Level& level, const Cursor& outer, Index at, const Run& run) {
  const bool takes_over = run.is_fill() && level.priority > outer.owner;
  return {run.is_fill() ? outer.in : outer.in + run.start * level.in_stride,
          outer.out + at * level.out_stride, outer.fill_offset + at * level.fill_stride,
          takes_over ? level.priority : outer.owner,
          takes_over ? level.fill[at >= level.map.before] : outer.fill};
}

}  // namespace

void Walker::write(int at_level, const Cursor& cursor, Index begin, Index end) const {
  const Level& level = plan_.levels[at_level];
  if (at_level == plan_.row_level && !cursor.in_border()) {
    const Rows row{cursor.in, 0, cursor.out, 0, 1};
    if (end - begin == level.length) return strategy_.whole_row.run(row, cursor.fill_offset, 0);
    return RowProgram(plan_, kernels_, begin, end, strategy_.streaming)
        .run(row, cursor.fill_offset, 0);
  }
  const bool keeps_output = plan_.in_place || (cursor.in_border() && !cursor.fill);
  const bool repeats = at_level >= plan_.dense_level && !keeps_output;
  const auto repeat_from = [&](Index first, Index period, Index count) {
    const Rows block{nullptr, 0, cursor.out + first * level.slab, 0, 1};
    repeat(kernels_, block, period * level.slab, count * level.slab);
  };
  Index stop = repeats ? end_of_first_period(level.map, begin, end) : end;
  if ((stop - begin) * level.slab > tuning::kMaxRepeatedBytes) stop = end;
  for (Index at = begin; at < stop;) {
    const Run run = level.map.run_at(at, stop - at);
    const Cursor first = enter(level, cursor, at, run);
    const bool alike =
        first.in_border() ? !level.fill_stride && !is_one_value(at_level, first) : !run.step;
    if (repeats && alike && run.length >= tuning::kMinRepeatedRun &&
        level.slab <= tuning::kMaxRepeatedBytes) {
      write_run(at_level, first, 0, 1);
      repeat_from(at, 1, run.length);
    } else {
      write_run(at_level, first, run.step * level.in_stride, run.length);
    }
    at += run.length;
  }
  if (stop < end) repeat_from(begin, stop - begin, end - begin);
}

void Walker::write_flat(int at_level, int split, const Cursor& cursor, Index begin,
                        Index end) const {
  if (at_level == split) return write(split, cursor, begin, end);
  const Level& level = plan_.levels[at_level];
  const Index inner = level.slab / plan_.levels[split].slab;
  for (Index at = begin / inner; at * inner < end; ++at) {
    write_flat(at_level + 1, split, enter(level, cursor, at, level.map.run_at(at, 1)),
               std::max<Index>(begin - at * inner, 0), std::min(end - at * inner, inner));
  }
}

void Walker::write_run(int at_level, const Cursor& cursor, Index in_stride, Index count) const {
  const Level& level = plan_.levels[at_level];
  const int inner = at_level + 1;
  if (cursor.in_border()) {
    if (is_one_value(at_level, cursor)) return write_border(at_level, cursor, count);
  } else if (try_write_data(at_level, cursor,
                            {cursor.in, in_stride, cursor.out, level.out_stride, count})) {
    return;
  }
  for (Index i = 0; i < count; ++i) {
    const Cursor next{cursor.in + i * in_stride, cursor.out + i * level.out_stride,
                      cursor.fill_offset + i * level.fill_stride, cursor.owner, cursor.fill};
    write(inner, next, 0, plan_.levels[inner].length);
  }
}

// For a cursor in a border: whether each slab of this level is contiguous and has a single fill.
bool Walker::is_one_value(int at_level, const Cursor& cursor) const {
  const bool owns_corners = cursor.owner > plan_.levels[at_level].inner_priority || plan_.one_fill;
  return at_level + 1 >= plan_.solid_level && owns_corners;
}

// Writes a run of data in one go. False, with nothing written, if no method applies at this level.
bool Walker::try_write_data(int at_level, const Cursor& cursor, const Rows& run) const {
  const auto& table = strategy_.table;
  const auto& frame = strategy_.frame;
  if (table && table->level == at_level && table->try_write(kernels_, run)) return true;
  const int depth = plan_.row_level - at_level;  // 1 for a run of rows, 2 for one of planes
  if (strategy_.tiles && table->level == at_level + 1 && run.count >= Shuffles::kStreams) {
    // `write_striped` works on kStreams volumes at once. The remaining volumes are written one by
    // one below, where the kernel works on kStreams planes of a volume at once instead.
    const Index left = run.count % Shuffles::kStreams;
    Rows whole = run;
    whole.count -= left;
    table->write_striped(kernels_, whole, *strategy_.tiles);
    if (!left) return true;
    const Rows rest = run.shifted(whole.count * run.in_stride, whole.count * run.out_stride);
    write_run(at_level, {rest.in, rest.out}, run.in_stride, left);
  } else if (depth == 1 && frame) {
    frame->write(run, *frame);
  } else if (depth == 1) {
    strategy_.whole_row.run(run, cursor.fill_offset, plan_.levels[at_level].fill_stride);
  } else if (depth == 2 && strategy_.rows) {
    const auto write_rows = [&](const Rows& rows) { frame->write(rows, *frame); };
    for (Index i = 0; i < run.count; ++i) {
      const Rows plane{run.in + i * run.in_stride, 0, run.out + i * run.out_stride, 0, 1};
      strategy_.rows->write(plane, kernels_.splat, write_rows);
    }
  } else if (depth == 2 && strategy_.planes_at_once > 1 &&
             tuning::kMaxRowsPerPlaneAtOnce * std::min(run.count, strategy_.planes_at_once) >
                 plan_.levels[at_level + 1].length) {
    write_across_planes(at_level, cursor, run);
  } else {
    return false;
  }
  return true;
}

void Walker::write_across_planes(int at_level, const Cursor& cursor, const Rows& planes) const {
  const Level &level = plan_.levels[at_level], &height = plan_.levels[at_level + 1];
  const Index most = strategy_.planes_at_once;
  for (Index done = 0; done < planes.count; done += most) {
    const Index count = std::min(most, planes.count - done);
    const Cursor plane{planes.in + done * planes.in_stride, planes.out + done * planes.out_stride,
                       cursor.fill_offset + done * level.fill_stride};
    for (Index at = 0; at < height.length; ++at) {
      const Cursor row = enter(height, plane, at, height.map.run_at(at, 1));
      if (!row.in_border()) {
        strategy_.whole_row.run({row.in, planes.in_stride, row.out, planes.out_stride, count},
                                row.fill_offset, level.fill_stride);
      } else if (row.fill) {
        const Rows fills{row.fill + row.fill_offset, level.fill_stride, row.out, planes.out_stride,
                         count};
        splat(kernels_, fills, plan_.fill_unit, height.slab, false);
      }
    }
  }
}

// Fills `count` slabs of a border. `is_one_value` must be true for them.
void Walker::write_border(int at_level, const Cursor& cursor, Index count) const {
  if (!cursor.fill) return;
  const Level& level = plan_.levels[at_level];
  const bool joined = level.out_stride == level.slab && !level.fill_stride;
  const Rows rows{cursor.fill + cursor.fill_offset, level.fill_stride, cursor.out, level.out_stride,
                  joined ? 1 : count};
  splat(kernels_, rows, plan_.fill_unit, joined ? count * level.slab : level.slab,
        strategy_.streaming);
}

}  // namespace tensorpad
