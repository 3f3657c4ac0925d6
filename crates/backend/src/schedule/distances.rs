//! The longest paths through a region's graph, by which the scheduler judges latency.

use super::graph::{Edge, Graph};
use super::region::Region;
use super::zone::{BOTTOM, Node, TOP};

/// More would take longer than putting the edges in order.
const MOST_SWEEPS: usize = 3;

/// Sets each node's longest path from the top and from the bottom.
pub fn measure_distances(graph: &Graph, nodes: &mut [Node]) {
    // Returns whether the path was longer than any before.
    let lengthen = |nodes: &mut [Node], edge: &Edge, side: usize| {
        let [near, far] = if side == TOP { [edge.from, edge.to] } else { [edge.to, edge.from] };
        let distance = nodes[near as usize].distance[side] + u32::from(edge.latency);
        let known = &mut nodes[far as usize].distance[side];
        std::mem::replace(known, distance.max(*known)) < distance
    };
    // The graph was built from the bottom up, so one sweep each way follows all but the edges that were added since.
    // Unless those lengthen a path, it is enough. A sweep has no branch to mispredict, so a few are worth a try.
    let (ordered, added) = graph.edges.split_at(graph.ordered_edges());
    let mut settles = |side: usize| {
        (0..MOST_SWEEPS).any(|_| {
            match side {
                TOP => ordered.iter().rev().for_each(|edge| _ = lengthen(nodes, edge, TOP)),
                _ => ordered.iter().for_each(|edge| _ = lengthen(nodes, edge, BOTTOM)),
            }
            !added.iter().fold(false, |grew, edge| grew | lengthen(nodes, edge, side))
        })
    };
    if settles(TOP) && settles(BOTTOM) {
        return;
    }
    let mut waiting: Vec<u32> =
        nodes.iter().map(|node| node.waiting[TOP] + node.weak_waiting[TOP]).collect();
    // Each edge comes after all those that lead to it.
    let mut edges = Vec::with_capacity(graph.edges.len());
    for root in (0..nodes.len() as u32).filter(|&id| waiting[id as usize] == 0) {
        edges.extend(graph.edges_out_of(root));
    }
    let mut next = 0;
    while let Some(&edge) = edges.get(next) {
        next += 1;
        lengthen(nodes, edge, TOP);
        waiting[edge.to as usize] -= 1;
        if waiting[edge.to as usize] == 0 {
            graph.edges_out_of(edge.to).for_each(|edge| edges.push(edge));
        }
    }
    edges.into_iter().rev().for_each(|edge| _ = lengthen(nodes, edge, BOTTOM));
}

/// The longest latency that one iteration of a single-block loop hands to the next.
pub fn cyclic_path(region: &Region<'_>, nodes: &[Node]) -> u32 {
    let mut defs: Vec<Option<(usize, usize)>> = vec![None; region.locals.len()];
    for (index, &unit) in region.order.iter().enumerate() {
        for def in region.refs(unit).iter().filter(|each| each.is_def) {
            defs[def.reg as usize] =
                Some((defs[def.reg as usize].map_or(index, |(first, _)| first), index));
        }
    }
    let uses = region
        .order
        .iter()
        .enumerate()
        .flat_map(|(index, &unit)| region.refs(unit).iter().map(move |each| (index, each)));
    let carried = uses.filter_map(|(index, each)| {
        let (local, (first, last)) = (&region.locals[each.reg as usize], defs[each.reg as usize]?);
        let is_carried =
            !each.is_def && index < first && !local.live_out.is_empty() && !local.defined_outside;
        let (user, def, latency) =
            (&nodes[index], &nodes[last], region.units[nodes[last].unit as usize].latency);
        let by_depth = (def.distance[TOP] + latency).saturating_sub(user.distance[TOP]);
        is_carried.then_some(
            by_depth.min((user.distance[BOTTOM] + latency).saturating_sub(def.distance[BOTTOM])),
        )
    });
    carried.max().unwrap_or(0)
}
