//! Stretches of a function in which something holds, as in LLVM's `LiveRange::Segment`.
//!
//! The coalescer keeps the value that a register part has, the allocator the lanes that are live, and a physical
//! register the range that has it. Each keeps its segments in order and apart, so every query is a binary search.

/// `value` holds from `start` up to, but not at, `end`.
#[derive(Clone, Copy, Debug)]
pub struct Segment<Point, Value> {
    pub start: Point,
    pub end: Point,
    pub value: Value,
}

/// Queries on segments that are in order and do not overlap.
pub trait Segments<Point, Value> {
    /// The position of the first segment that ends after `point`, or else the length.
    fn position_after(&self, point: Point) -> usize;

    /// The segments that end after `point`.
    fn ending_after(&self, point: Point) -> &Self;

    fn segment_at(&self, point: Point) -> Option<&Segment<Point, Value>>;

    /// The segments that have any point from `start` up to `end`.
    fn overlapping<'a>(
        &'a self,
        start: Point,
        end: Point,
    ) -> impl Iterator<Item = &'a Segment<Point, Value>>
    where
        Segment<Point, Value>: 'a;
}

impl<Point: Copy + Ord, Value> Segments<Point, Value> for [Segment<Point, Value>] {
    #[inline]
    fn position_after(&self, point: Point) -> usize {
        self.partition_point(|segment| segment.end <= point)
    }

    #[inline]
    fn ending_after(&self, point: Point) -> &Self {
        &self[self.position_after(point)..]
    }

    #[inline]
    fn segment_at(&self, point: Point) -> Option<&Segment<Point, Value>> {
        self.get(self.position_after(point)).filter(|segment| segment.start <= point)
    }

    #[inline]
    fn overlapping<'a>(
        &'a self,
        start: Point,
        end: Point,
    ) -> impl Iterator<Item = &'a Segment<Point, Value>>
    where
        Segment<Point, Value>: 'a,
    {
        self.ending_after(start).iter().take_while(move |segment| segment.start < end)
    }
}
