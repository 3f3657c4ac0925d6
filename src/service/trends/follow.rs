//! Carries a kernel's trend across the commits at which it was renamed or moved.

use std::collections::hash_map::Entry;

use compare::Place;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Point, Trend, TrendQuery, points_by_name};
use crate::service::comparison;
use crate::service::history::graph::Node;
use crate::service::progress::Waiter;
use crate::service::store::{Commit, Line, Project, Result, Store};

/// An end of a series of points, from which it may go on under another name.
struct End {
    place: Place,
    /// An index into the line.
    at: usize,
    is_newest: bool,
    series: Place,
}

/// Adds the points that the kernels have under other names, and counts the results that are still being analysed.
pub(super) async fn follow(store: &Store, project: &Project, trend: &mut Trend) -> Result<()> {
    let Trend { points, pending, commits: line, .. } = trend;
    let index =
        FxHashMap::from_iter(line.iter().enumerate().map(|(at, node)| (node.name.as_str(), at)));
    let mut spans: FxHashMap<Place, [usize; 2]> = FxHashMap::default();
    let mut known = FxHashSet::default();
    for point in points.iter() {
        let at = index[point.commit.as_str()];
        spans.entry(point.place()).or_insert([at; 2])[1] = at;
        known.insert((at, point.place()));
    }
    let mut ends = Vec::from_iter(spans.into_iter().flat_map(|(place, span)| {
        [false, true].map(|is_newest| End {
            place: place.clone(),
            at: span[usize::from(is_newest)],
            is_newest,
            series: place.clone(),
        })
    }));
    ends.sort_by(|a, b| (&a.place, a.is_newest).cmp(&(&b.place, b.is_newest)));

    let mut displaced = FxHashMap::default();
    while let Some(end) = ends.pop() {
        let beyond = if end.is_newest { &line[end.at + 1..] } else { &line[..end.at] };
        let Some(pair) = across(store, project, &line[end.at], beyond, &end).await? else {
            continue;
        };
        let key = pair.each_ref().map(|commit| commit.id);
        if let Entry::Vacant(entry) = displaced.entry(key) {
            entry.insert(comparison::displaced(store, project, &pair[0], &pair[1]).await?);
        }
        let (here, there) = if end.is_newest { (0, 1) } else { (1, 0) };
        let Some(places) = displaced[&key].iter().find(|places| places[here] == end.place) else {
            continue;
        };
        let place = places[there].clone();
        let query = TrendQuery {
            module: Some(place.module.clone()),
            kernel: Some(place.kernel.clone()),
            target: Some(place.target.clone()),
            variant: Some(place.variant.clone().unwrap_or_default()),
            functions: true,
        };
        let rest = Line::of_nodes(beyond);
        let mut found =
            points_by_name(store, project, &rest, &query, 2 * beyond.len(), &mut Waiter::none())
                .await?;
        *pending += found.pending;
        found.points.retain(|point| point.kernel == place.kernel);
        let places = found.points.iter().map(|point| index[point.commit.as_str()]);
        let last = if end.is_newest { places.max() } else { places.min() };
        for point in found.points {
            if known.insert((index[point.commit.as_str()], place.clone())) {
                points.push(Point { series: Some(end.series.clone()), ..point });
            } else if let Some(same) =
                points.iter_mut().find(|it| it.entry == point.entry && it.commit == point.commit)
                && !end.is_newest
            {
                // The request named both, by the demangled name that they share. They become one series.
                same.series = Some(end.series.clone());
            }
        }
        ends.extend(last.map(|at| End { place, at, ..end }));
    }
    points.sort_by_key(|point| index[point.commit.as_str()]);
    Ok(())
}

/// The commit at a series' end, and the nearest beyond it that was built whole or has the module: the older first.
async fn across(
    store: &Store,
    project: &Project,
    last: &Node,
    beyond: &[Node],
    end: &End,
) -> Result<Option<[Commit; 2]>> {
    let mut ids = Vec::from_iter(beyond.iter().map(|node| node.id));
    if ids.is_empty() {
        return Ok(None);
    } else if !end.is_newest {
        ids.reverse();
    }
    let Some(next) = store.first_to_build(&ids, &end.place.module).await? else { return Ok(None) };
    let last = store.commit(project, &last.name).await?;
    Ok(Some(if end.is_newest { [last, next] } else { [next, last] }))
}
