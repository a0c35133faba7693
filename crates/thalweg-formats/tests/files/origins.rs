use crate::*;

/// What a source objects to in a file with the `second` titles, after one with the `first`.
fn objections(first: &str, second: &str) -> String {
    let file = |titles: &str| format!("{titles}\n\ndate;stage\n2026-03-13;1.5\n2026-03-14;2.5\n");
    let source = Source::after(&file(first), json!({}));
    source
        .parse(file(second), json!({}))
        .unwrap()
        .into_pass(thalweg_formats::Window::File)
        .unwrap()
        .objections
        .join("; ")
}

#[test]
fn another_station_is_noticed_wherever_its_name_stands() {
    for titles in [
        "Station: @",
        "Station;@\nLatitude;47.1",
        "Station:;@",
        "Station:\n@",
        "Stationsname: @",
        "Stations_id = @",
        "Nom de la station;@",
        "Stationsnamn;Klimatnummer\n@;107420",
        "Station name;Station ID\n@;17",
        "Site;Elevation\n@;410",
        "Source;Location ID;State\nGrid;@;North",
        "Latitude;Longitude;Station\n47.1;8.3;@",
    ] {
        let [weir, mill] = ["Weir", "Mill"].map(|name| titles.replace('@', name));
        let said = objections(&weir, &mill);
        assert!(said.contains("is \"Mill\"") && said.contains("was \"Weir\""), "{titles}: {said}");
        assert_eq!(objections(&weir, &weir), "", "{titles}");
    }
}

#[test]
fn titles_that_differ_in_other_things_are_from_the_same_place() {
    for titles in
        ["Station;Weir\nRows;@", "Station;Elevation\nWeir;@", "Stations: @", "Report number: @"]
    {
        assert_eq!(
            objections(&titles.replace('@', "410"), &titles.replace('@', "411")),
            "",
            "{titles}"
        );
    }
}
