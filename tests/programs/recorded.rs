//! Kernels without cases, of each kind that `cargo tune record` treats in its own way.
#![forbid(unsafe_code)]
#![deny(warnings)]

use autotune::autotune;

#[autotune(schedule = attend_schedule)]
fn attend(keys: usize, scale: f32, cache: &[f32]) -> f32 {
    let mut sum = 0.0;
    for i in 0..64 * keys {
        sum += scale * cache[i];
    }
    sum
}

#[autotune]
fn gather(indices: &[u32], table: &[f32], out: &mut [f32]) {
    for (out, &index) in out.iter_mut().zip(indices) {
        *out = table[index as usize - 7_654_321];
    }
}

mod layers {
    #[derive(Clone, Copy)]
    pub struct Pair(pub f32, pub f32);

    impl From<Pair> for f32 {
        fn from(pair: Pair) -> f32 {
            pair.0 * pair.1
        }
    }

    pub struct Layer<T> {
        pub rows: usize,
        pub weights: Vec<T>,
        pub bias: Option<Box<[f32]>>,
    }

    impl<T: Copy + Into<f32>> Layer<T> {
        #[autotune::autotune]
        pub fn apply(&self, y: &mut [f32]) {
            for i in 0..self.rows {
                y[i] = self.weights[i].into() + self.bias.as_ref().map_or(0.0, |bias| bias[i]);
            }
        }
    }
}

#[autotune(knobs(STEP = [1, 8]))]
fn count(needle: u8, text: &str) -> usize {
    text.as_bytes().chunks(STEP).map(|chunk| chunk.iter().filter(|&&byte| byte == needle).count()).sum()
}

#[autotune(knobs(STEP = [1, 8]), case(names = vec![String::new(); 2]), case(names = vec![String::new(); 500]))]
fn longest(names: &[String]) -> usize {
    names.chunks(STEP).flatten().map(String::len).max().unwrap_or(0)
}

#[autotune(prepare(Mixer = [n, w]))]
fn mix(n: usize, w: &[[f32; 2]], x: [f32; 2], y: &mut [f32]) {
    for j in 0..n {
        y[j] = (0..2).map(|p| w[j][p] * x[p]).sum();
    }
}

#[autotune]
pub fn idle(x: &mut [f32]) {
    x.iter_mut().for_each(|x| *x += 1.0);
}

fn main() {
    let argument = std::env::args().nth(1).unwrap_or_default();
    let (cache, mut out) = (vec![1.0; 64 * 2000], vec![0.0; 512]);
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| (1..=2000).for_each(|keys| assert_eq!(attend(keys, 0.40625, &cache), 26.0 * keys as f32)));
        }
    });
    match argument.as_str() {
        "abort" => std::process::abort(),
        "wait" => {
            println!("waiting");
            std::thread::park_timeout(std::time::Duration::from_secs(600));
        }
        _ => {}
    }
    let indices: Vec<_> = (0..512).map(|i| 7_654_321 + i % 100).collect();
    (0..5).for_each(|_| gather(&indices, &cache[..100], &mut out));
    layers::Layer { rows: 300, weights: vec![layers::Pair(2.0, 3.0); 300], bias: Some([1.0; 300].into()) }.apply(&mut out);
    assert_eq!(out[299], 7.0);
    let mixer = Mixer::new(512, &[[1.0, 2.0]; 512]);
    (0..3).for_each(|_| mixer.run([3.0, 4.0], &mut out));
    assert_eq!(out[511], 11.0);
    assert_eq!(count(b'e', &"secret".repeat(100)), 200);
    (0..7).for_each(|_| assert_eq!(longest(&vec!["abc".into(); 400]), 3));
    println!("{}", attend_schedule(1400, 1.0, &cache));
}
