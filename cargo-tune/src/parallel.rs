//! Divides work among threads.

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Has `work` done on a share of `items` by each of `threads`, and gives all results in order.
pub fn in_shares<T: Sync, R: Send>(items: &[T], threads: usize, work: impl Fn(&[T]) -> Vec<R> + Sync) -> Vec<R> {
    std::thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(threads).max(1));
        let threads: Vec<_> = shares.map(|share| scope.spawn(|| work(share))).collect();
        threads.into_iter().flat_map(|thread| thread.join().expect("the work does not panic")).collect()
    })
}
