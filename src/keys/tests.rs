use super::*;

const SIDE: Row = Type::Count(1, 9).required().about("Of the base.");

keys! {
    #[derive(Debug, PartialEq)]
    enum Solid {
        /// Which one.
        kind = Choice(Self::NAMES).or("ball");
        "ball" => Ball,
        "cube" => Cube { side: u32 = SIDE },
        "pyramid" => Pyramid {
            side: u32 = SIDE,
            /// From the base
            /// to the tip.
            height: u32 = Count(1, 9).or("1").unless("flat", &["true"]).before("side"),
        },
    }
}

keys! {
    #[derive(Debug, PartialEq)]
    struct Toy {
        solid: Solid = flatten::<Solid>(),
        /// It has no height.
        is_flat: bool = Flag.or("false").named("flat").before("kind"),
        sold: u32 = Derived,
    }
}

#[test]
fn a_variants_keys_come_once_and_apply_only_with_its_word() {
    let names: Vec<&str> = Toy::keys().iter().map(|key| key.name).collect();
    assert_eq!(names, ["flat", "kind", "height", "side"]);
    let [_, _, height, side] = Toy::keys() else { unreachable!() };
    assert_eq!((height.about, side.about), ("From the base to the tip.", "Of the base."));
    let applies = |key: &Key, kind, flat| {
        key.unmet(|selector| Some(if selector == "kind" { kind } else { flat })).is_none()
    };
    let kinds = ["ball", "cube", "pyramid"];
    assert_eq!(kinds.map(|kind| applies(side, kind, "true")), [false, true, true]);
    assert_eq!(kinds.map(|kind| applies(height, kind, "false")), [false, false, true]);
    assert!(!applies(height, "pyramid", "true"));
}

#[test]
fn only_a_key_that_may_not_apply_falls_back_on_its_fields_default() {
    let read = |text: &str| Toy::from_values(&text.parse().unwrap());
    let solid = Solid::Pyramid { side: 2, height: 0 };
    let toy = Toy { solid, is_flat: true, sold: 0 };
    assert_eq!(read("kind = 'pyramid'\nflat = true\nside = 2"), Ok(toy));
    assert_eq!(read("kind = 'cube'\nflat = true"), Err("`side` has no value".to_owned()));
}
