//! A disk that fills up.

use std::process::Command;

use autotune_tests::mounts::{Mount, privately};
use autotune_tests::{Package, expect_exit};

use crate::{invented_winners, json_lines, program, records};

#[test]
fn a_full_disk_leaves_the_database_whole() {
    privately("disks::a_full_disk_leaves_the_database_whole", || {
        let package = Package::new("cli-full-package", &program(&["a", "b"]));
        let winners = invented_winners(&package, "");
        package.commit(&winners[..1]);
        package.write("log/winners.jsonl", &json_lines(&winners));
        let (disk, before) = (Mount::disk(&package.path("disk")), package.read("autotune.json"));
        package.write("disk/autotune.json", &before);
        std::fs::remove_file(package.path("autotune.json")).unwrap();
        std::os::unix::fs::symlink("disk/autotune.json", package.path("autotune.json")).unwrap();

        disk.leave(0);
        package.exits(2, "tune", &["cannot write", "autotune.json", "No space left"]);
        assert_eq!((package.read("autotune.json"), package.path("disk").read_dir().unwrap().count()), (before, 2));
        disk.leave(1 << 20);
        package.succeeds("tune");
        assert_eq!(records(&package).len(), 2);
    });
}

#[test]
fn a_full_disk_is_named_and_no_variant_is_blamed_for_it() {
    privately("disks::a_full_disk_is_named_and_no_variant_is_blamed_for_it", || {
        let package = Package::new("cli-full-target", &program(&["a"]));
        let (script, disk) = (package.build_script(), Mount::disk(&package.path("out")));
        let build = |log: &str| {
            let mut command = package.as_build_script(Command::new(&script), "out");
            expect_exit(0, command.env("AUTOTUNE_CACHE", package.path(log)), &[]).stdout
        };
        // The runtime for trials is then on the disk already.
        build("first-log");
        let mut refusals = 0;
        for kib in [0, 8, 64, 200, 400, 600, 900, 1400, 2000, 3000, 5000, 20_000] {
            disk.leave(kib << 10);
            let printed = build("log");
            assert!(
                package.logged("trials").iter().all(|it| it["seconds"].is_number()),
                "{kib}: {:?}",
                package.logged("trials")
            );
            if !package.tuned().is_empty() {
                break;
            }
            assert!(printed.contains("the disk is full") || printed.contains("No space left"), "{kib}: {printed}");
            refusals += 1;
        }
        assert!(refusals > 2 && package.tuned() == ["a"]);

        // With no room for the log alone, the winner is baked all the same.
        disk.leave(20 << 20);
        let full = Mount::disk(&package.path("full-log"));
        full.leave(0);
        let printed = build("full-log");
        assert!(
            printed.contains("No space left") && printed.contains("BAKED_DIGEST") && !printed.contains("cargo::error"),
            "{printed}"
        );
    });
}
