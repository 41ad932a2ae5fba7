//! Reduces any number of different sizes to a few that stand for most of the time.

use crate::program::matching::distance;

pub const MAX_CLUSTERS: usize = 8;
/// The part of the time that the clusters cover.
const COVERAGE: f64 = 0.95;
/// How far sizes may lie from a cluster's centre, as a ratio. The first that needs no more clusters is taken.
const RADII: [f64; 5] = [1.0, 2.0, 4.0, 16.0, f64::INFINITY];
/// Centres are sought among this many of the heaviest points, and as many from all over.
const CENTRES: usize = 48;

/// Calls with one set of sizes.
pub struct Point {
    pub sizes: Vec<i64>,
    pub calls: u64,
    pub seconds: f64,
    /// Whether it should stand for its cluster rather than one that is not, as when its inputs were kept.
    pub is_preferred: bool,
}

#[derive(Debug, PartialEq)]
pub struct Cluster {
    /// These are positions among the points.
    pub representative: usize,
    pub members: Vec<usize>,
}

/// `points` are sorted by their sizes, which all differ. The heaviest cluster comes first.
pub fn clusters(points: &[Point]) -> Vec<Cluster> {
    let found = RADII.into_iter().find_map(|radius| cover(points, radius.ln() * (1.0 + 1e-9)));
    let cluster = |members: Vec<usize>| Cluster { representative: representative(points, &members), members };
    found.unwrap_or_default().into_iter().map(cluster).collect()
}

/// Takes the ball with the most time that is left, until enough is covered. `None` if that takes too many.
fn cover(points: &[Point], radius: f64) -> Option<Vec<Vec<usize>>> {
    let time = |members: &[usize]| members.iter().map(|&at| points[at].seconds).sum::<f64>();
    let is_near =
        |a: usize, b: usize| points[a].sizes.iter().zip(&points[b].sizes).all(|(&a, &b)| distance(a, b) <= radius);
    let (mut left, mut balls) = (Vec::from_iter(0..points.len()), Vec::new());
    let negligible = (1.0 - COVERAGE) * time(&left);
    while !left.is_empty() && time(&left) > negligible {
        if balls.len() == MAX_CLUSTERS {
            return None;
        }
        let mut heaviest = left.clone();
        heaviest.sort_by(|&a, &b| points[b].seconds.total_cmp(&points[a].seconds));
        let centres = heaviest.iter().take(CENTRES).chain(left.iter().step_by(left.len().div_ceil(CENTRES)));
        let around =
            centres.map(|&centre| Vec::from_iter(left.iter().copied().filter(|&other| is_near(centre, other))));
        let (_, ball) = around.map(|ball| (time(&ball), ball)).max_by(|a, b| a.0.total_cmp(&b.0))?;
        left.retain(|at| ball.binary_search(at).is_err());
        balls.push(ball);
    }
    Some(balls)
}

/// The member nearest to the median call. It follows from counts, since times differ from run to run.
fn representative(points: &[Point], members: &[usize]) -> usize {
    let all: u64 = members.iter().map(|&at| points[at].calls).sum();
    let mut so_far = 0;
    let median = members.iter().position(|&at| {
        so_far += points[at].calls;
        2 * so_far > all
    });
    let median = median.unwrap_or(0);
    let rank = |place: &usize| (!points[members[*place]].is_preferred, place.abs_diff(median));
    members[(0..members.len()).min_by_key(rank).unwrap_or(0)]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A call takes as long as the product of its sizes.
    fn point(sizes: &[i64], calls: u64) -> Point {
        let seconds = sizes.iter().product::<i64>() as f64 * calls as f64;
        Point { sizes: sizes.to_vec(), calls, seconds, is_preferred: false }
    }

    fn chosen(points: &[Point]) -> Vec<&[i64]> {
        clusters(points).iter().map(|cluster| &points[cluster.representative].sizes[..]).collect()
    }

    #[test]
    fn a_few_sizes_stay_exact_and_those_that_do_not_matter_are_left_out() {
        let points = [point(&[1, 3], 5), point(&[1, 576], 30), point(&[1, 600], 60), point(&[16, 576], 1)];
        assert_eq!(chosen(&points), [[1, 600], [1, 576], [16, 576]]);
    }

    #[test]
    fn a_growing_cache_becomes_a_few_cases_that_cover_most_of_the_time() {
        let mut points = Vec::from_iter((1..=3000).map(|keys| point(&[1, keys], 30)));
        points.push(point(&[128, 128], 3000));
        let found = clusters(&points);
        let time = |members: &mut dyn Iterator<Item = usize>| members.map(|at| points[at].seconds).sum::<f64>();
        let covered = time(&mut found.iter().flat_map(|cluster| cluster.members.clone()));
        assert!(found.len() <= 3 && covered >= 0.95 * time(&mut (0..points.len())), "{:?}", chosen(&points));
        assert!(chosen(&points).contains(&&[128, 128][..]) && (1500..2200).contains(&chosen(&points)[0][1]));

        points[1023].is_preferred = true;
        assert_eq!(chosen(&points)[0], [1, 1024]);
    }

    #[test]
    fn the_smallest_size_does_not_stand_for_larger_ones_with_as_many_calls() {
        let points = [point(&[8], 48), point(&[11], 24), point(&[22], 24)];
        assert_eq!(representative(&points, &[0, 1, 2]), 1);
    }

    #[test]
    fn sizes_that_are_scattered_widely_still_give_few_cases() {
        let points =
            Vec::from_iter((0..1600).map(|at| Point { seconds: 1.0, ..point(&[1 << (at / 40), 1 << (at % 20)], 1) }));
        assert!((1..=MAX_CLUSTERS).contains(&clusters(&points).len()));
    }
}
