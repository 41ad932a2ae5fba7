//! A `measure-command` for a Cortex-M4: checks the kernels' results, and prints the clock ticks that they took.

#![cfg_attr(target_os = "none", no_std, no_main)]

#[cfg(target_os = "none")]
mod board {
    use core::hint::black_box;

    use cortex_m::peripheral::{SYST, syst::SystClkSource};
    use cortex_m_semihosting::{debug, hprintln};
    use embedded::{crc, filter, filter_plain};

    #[cortex_m_rt::entry]
    fn main() -> ! {
        let mut clock = cortex_m::Peripherals::take().expect("nothing else has them").SYST;
        clock.set_clock_source(SystClkSource::Core);
        clock.set_reload(0xff_ffff);
        clock.enable_counter();

        let input: [f32; 286] = core::array::from_fn(|t| (t % 17) as f32);
        let (taps, mut tuned, mut plain) = (&input[..31], [0.0; 256], [0.0; 256]);
        let start = SYST::get_current();
        filter(black_box(256), black_box(taps), &input, &mut tuned);
        let checksum = black_box(crc(black_box(&[0xa7; 1024])));
        let ticks = start.wrapping_sub(SYST::get_current()) & 0xff_ffff;

        filter_plain(256, taps, &input, &mut plain);
        assert!(tuned == plain && checksum == 0xd43a_cc1a, "a result is wrong");
        hprintln!("cost: {} ticks", ticks);
        exit(debug::EXIT_SUCCESS)
    }

    #[panic_handler]
    fn fail(panic: &core::panic::PanicInfo<'_>) -> ! {
        hprintln!("{}", panic);
        exit(debug::EXIT_FAILURE)
    }

    fn exit(status: debug::ExitStatus) -> ! {
        loop {
            debug::exit(status);
        }
    }
}

#[cfg(not(target_os = "none"))]
fn main() {
    eprintln!("this is for a microcontroller; run `./tune-firmware`");
}
