//! Lets the benchmark's script call each kernel by name, tuned or as written.

#![allow(clippy::too_many_arguments, clippy::needless_range_loop)]

mod kernels;

use std::ffi::{CStr, CString, c_char};
use std::hint::black_box;
use std::slice::from_raw_parts_mut;
use std::sync::LazyLock;

use kernels::*;

static LAYER: LazyLock<Layer> = LazyLock::new(|| Layer::patterned(2048, 64));

/// A kernel's sizes, then the address of each of its arrays and the count of numbers in it.
struct Words(*const usize);

impl Words {
    unsafe fn size(&mut self) -> usize {
        unsafe {
            let word = self.0.read();
            self.0 = self.0.add(1);
            word
        }
    }

    unsafe fn slice<T>(&mut self) -> &'static mut [T] {
        unsafe { from_raw_parts_mut(self.size() as *mut T, self.size()) }
    }
}

/// Calls the kernel `name` `calls` times, or for `name_plain` its body as written.
///
/// For 0 calls it returns the schedule in words, which is never freed. With `only_dispatch`, each call stops once the
/// entry check has passed and the variant is chosen.
///
/// # Safety
/// `words` holds the kernel's sizes, then the address and the length of each of its arrays, as flat slices.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn run(
    name: *const c_char,
    words: *const usize,
    calls: usize,
    only_dispatch: bool,
) -> *const c_char {
    let name = unsafe { CStr::from_ptr(name) }.to_str().expect("a plain name");
    let (name, is_plain) = name.strip_suffix("_plain").map_or((name, false), |kernel| (kernel, true));
    let mut words = Words(words);
    macro_rules! read {
        ($($size:ident)*; $($slice:ident)*) => {
            $(let $size = unsafe { words.size() };)*
            $(let $slice = unsafe { words.slice() };)*
        };
    }
    // Both forms are called through an opaque pointer, so that neither is fitted to these arguments.
    macro_rules! call {
        ($tuned:path, $plain:path, $schedule:path; $($argument:expr),* $(=> $result:expr)? $(; $before:expr)?) => {{
            if calls == 0 {
                return CString::new($schedule($($argument),*)).expect("no NUL").into_raw();
            }
            let kernel = black_box(if is_plain { $plain } else { $tuned });
            for _ in 0..calls {
                $($before;)?
                if only_dispatch {
                    black_box($schedule($(black_box($argument)),*));
                } else {
                    $($result =)? kernel($($argument),*);
                }
            }
        }};
    }
    macro_rules! call_small_product {
        ($side:literal, $a:ident, $b:ident, $c:ident) => {{
            let (a, b, c) = (square::<$side>($a), square::<$side>($b), square::<$side>($c));
            call!(small_product, small_product_plain, small_product_schedule; &*a, &*b => *c)
        }};
    }
    match name {
        "softmax" => {
            read!(rows cols; x y);
            call!(softmax, softmax_plain, softmax_schedule; rows, cols, &*x, &mut *y)
        }
        "attention" => {
            read!(len dim; q k v out);
            call!(attention, attention_plain, attention_schedule; len, dim, &*q, &*k, &*v, &mut *out)
        }
        "matmul_i8" => {
            read!(m n k; a b c);
            call!(matmul_i8, matmul_i8_plain, matmul_i8_schedule; m, n, k, &*a, &*b, &mut *c)
        }
        "box_blur" => {
            read!(h w; src dst);
            call!(box_blur, box_blur_plain, box_blur_schedule; h, w, &*src, &mut *dst)
        }
        "conv1d_padded" => {
            read!(len cin cout taps stride; x w y);
            call!(conv1d_padded, conv1d_padded_plain, conv1d_padded_schedule;
                len, cin, cout, taps, stride, &*x, &*w, &mut *y)
        }
        "syrk" => {
            read!(n k ld; a c);
            call!(syrk, syrk_plain, syrk_schedule; n, k, ld, 1.5, &*a, &mut *c)
        }
        "nbody" => {
            read!(; position mass pull);
            call!(nbody, nbody_plain, nbody_schedule; position.as_chunks().0, &*mass, pull.as_chunks_mut().0)
        }
        "nearest_centre" => {
            read!(points centres dim; x c label);
            call!(nearest_centre, nearest_centre_plain, nearest_centre_schedule;
                points, centres, dim, &*x, &*c, &mut *label)
        }
        "gemv_iter" => {
            read!(cols; matrix x y);
            call!(gemv_iter, gemv_iter_plain, gemv_iter_schedule; cols, &*matrix, &*x, &mut *y)
        }
        "largest_row_norm" => {
            read!(rows cols; a norm);
            call!(largest_row_norm, largest_row_norm_plain, largest_row_norm_schedule; rows, cols, &*a => norm[0])
        }
        "small_product" => {
            read!(side; a b c);
            match side {
                8 => call_small_product!(8, a, b, c),
                24 => call_small_product!(24, a, b, c),
                _ => panic!("no case has a side of {side}"),
            }
        }
        "sparse_times_dense" => {
            read!(rows width; starts columns values dense out);
            call!(sparse_times_dense, sparse_times_dense_plain, sparse_times_dense_schedule;
                rows, width, &*starts, &*columns, &*values, &*dense, &mut *out)
        }
        "forward_substitute" => {
            read!(n; lower right x);
            call!(forward_substitute, forward_substitute_plain, forward_substitute_schedule;
                n, &*lower, &mut *x; x.copy_from_slice(right))
        }
        "apply" => {
            read!(; x y);
            call!(Layer::apply, Layer::apply_plain, Layer::apply_schedule; &*LAYER, &*x, &mut *y)
        }
        other => panic!("there is no kernel `{other}`"),
    }
    std::ptr::null()
}

fn square<const N: usize>(numbers: &mut [f64]) -> &mut [[f64; N]; N] {
    numbers.as_chunks_mut().0.try_into().expect("N × N numbers")
}
