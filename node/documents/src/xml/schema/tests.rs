use super::Schemas;

const XSI: &str = "xmlns:xsi='http://www.w3.org/2001/XMLSchema-instance'";

fn schema(attributes: &str, content: &str) -> String {
    format!("<x:schema xmlns:x='http://www.w3.org/2001/XMLSchema' {attributes}>{content}</x:schema>")
}

fn compiled(content: &str) -> Schemas {
    Schemas::compile(&schema("", content)).unwrap()
}

fn refusal(content: &str) -> String {
    Schemas::compile(&schema("", content)).err().expect(content).message.clone()
}

fn problem(schemas: &Schemas, document: &str) -> Option<String> {
    schemas.validate(document.as_bytes()).err().map(|error| error.message.clone())
}

/// Each of `good` and `bad` is a list, parted by `|`, of what follows `<r` in a document.
fn check(content: &str, good: &str, bad: &str) {
    let schemas = compiled(content);
    for (rests, is_valid) in [(good, true), (bad, false)] {
        for rest in rests.split('|') {
            let found = problem(&schemas, &format!("<r {XSI} {rest}</r>"));
            assert_eq!(found.is_none(), is_valid, "{rest} against {content}: {found:?}");
        }
    }
}

fn check_values(base: &str, facets: &str, good: &str, bad: &str) {
    let ty = format!("<x:simpleType><x:restriction base='x:{base}'>{facets}</x:restriction></x:simpleType>");
    let opened = |values: &str| format!(">{}", values.replace('|', "|>"));
    check(&format!("<x:element name='r'>{ty}</x:element>"), &opened(good), &opened(bad));
}

fn root(content: &str) -> String {
    format!("<x:element name='r'><x:complexType>{content}</x:complexType></x:element>")
}

#[test]
fn built_in_types() {
    check_values("int", "", "0| +7 |-2147483648|1<!-- -->2", "|1.0|2147483648|1 2|1e3|<a/>");
    check_values("unsignedLong", "", "18446744073709551615", "-1|18446744073709551616");
    check_values("decimal", "", ".5|5.|-0.10", ".|1e1|--1");
    check_values("double", "", "1e-3|INF|NaN", "inf|nan|e");
    check_values("boolean", "", "true|0", "True|2");
    check_values("date", "", "2024-02-29|2024-01-01-05:00", "2023-02-29|24-01-01|2024-1-1|2024-é1-01");
    check_values("dateTime", "", "2024-01-01T24:00:00|2024-01-01T10:00:00.5Z", "2024-01-01|2024-01-01T24:00:01");
    check_values("duration", "", "P1Y2M|-PT0.5S", "P|P1DT|P1M1Y|P0.5D");
    check_values("base64Binary", "<x:length value='2'/>", "AA A=", "AA==|!");
    check_values("NMTOKENS", "<x:maxLength value='2'/>", "a 1", "a b c|a,b");
}

#[test]
fn facets() {
    check_values("string", "<x:minLength value='2'/><x:maxLength value='3'/>", "éé|  ", "a|abcd");
    check_values("decimal", "<x:totalDigits value='3'/><x:fractionDigits value='1'/>", "12.30|100|0", "1000|1.25");
    check_values("decimal", "<x:enumeration value='1'/><x:enumeration value='2'/>", "1.0|02", "3");
    check_values("int", "<x:minExclusive value='1'/><x:maxInclusive value='10'/>", "2|10", "1|11");
    check_values("time", "<x:maxExclusive value='12:00:00Z'/>", "12:30:00+01:00", "11:30:00-01:00");
    check_values("token", r"<x:pattern value='\p{Lu}{2}-\d+'/><x:pattern value='^$'/>", " ÉA-1 |^$", "aa-1|AA-1x|");
    check_values("string", r"<x:pattern value='[^a-c-[x]][+-][\i-[:]]\c*'/>", "d-a.b", "a-a|x-a|d-:|d-1");
}

#[test]
fn content_models() {
    let later_group = "<x:group name='g'><x:choice><x:element name='b'/><x:element name='c'/></x:choice></x:group>";
    let sequence = "<x:sequence><x:element name='a' minOccurs='0'/><x:group ref='g' maxOccurs='2'/></x:sequence>";
    check(&(root(sequence) + later_group), "><b/>|> <a/><c/><b/>", ">|><a/>|><b/><a/>|><b/><b/><b/>|>text<b/>");
    let all = "<x:all><x:element name='a'/><x:element name='b' minOccurs='0'/></x:all>";
    check(&root(all), "><a/>|><b/><a/>", "><b/>|><a/><a/>");
    let counted = "<x:sequence minOccurs='2' maxOccurs='2'><x:element name='a' maxOccurs='2'/></x:sequence>";
    check(&root(counted), "><a/><a/>|><a/><a/><a/>", "><a/>|><a/><a/><a/><a/><a/>");
    let any = "<x:sequence><x:any namespace='##other' processContents='lax'/></x:sequence>";
    check(&root(any), "><a xmlns='o' b='1'><c/></a>", "><a/>");
    let members = "<x:element name='h' type='x:int' abstract='true'/><x:element name='m' substitutionGroup='h'/>";
    check(&(root("<x:sequence><x:element ref='h'/></x:sequence>") + members), "><m>1</m>", "><h>1</h>|><m>x</m>");
}

#[test]
fn attributes_unions_and_nil() {
    let content = root("<x:attributeGroup ref='g'/><x:attribute name='v' type='x:int' fixed='1'/>")
        + "<x:attributeGroup name='g'><x:attribute name='u' use='required'>
           <x:simpleType><x:union memberTypes='x:int x:boolean'/></x:simpleType></x:attribute></x:attributeGroup>";
    check(&content, "u='7'>|u='true' v='01'>", ">|u='x'>|u='1' v='2'>|u='1' w=''>|u='1' xsi:nil='true'>");
    let nillable = "<x:element name='r' type='x:int' nillable='true' default='1'/>";
    check(nillable, "xsi:nil='true'>|>", "xsi:nil='true'>1|a='1'>1");
}

#[test]
fn derivation() {
    let content = "<x:element name='r' type='base'/>
        <x:complexType name='wide'><x:complexContent><x:extension base='base'>
          <x:sequence><x:element name='c'/></x:sequence></x:extension></x:complexContent></x:complexType>
        <x:complexType name='base'><x:choice><x:element name='a'/><x:element name='b'/></x:choice></x:complexType>";
    let built_in = "xmlns:x='http://www.w3.org/2001/XMLSchema' xsi:type='x:string'>";
    check(content, "><a/>|xsi:type='wide'><b/><c/>", &format!("><a/><c/>|xsi:type='wide'><c/>|{built_in}"));
    let content = root(
        "<x:simpleContent><x:restriction base='sum'><x:maxInclusive value='9'/></x:restriction></x:simpleContent>",
    ) + "<x:complexType name='sum'><x:simpleContent><x:extension base='x:int'>
           <x:attribute name='unit' use='required'/></x:extension></x:simpleContent></x:complexType>";
    check(&content, "unit='m'>9", "unit='m'>10|>9");
}

#[test]
fn a_bad_schema_is_refused_with_its_reason() {
    let restriction = |facet: &str| {
        format!("<x:simpleType name='s'><x:restriction base='x:int'>{facet}</x:restriction></x:simpleType>")
    };
    for (content, reason) in [
        ("<x:element name='r' type='x:nope'/>".to_owned(), "'nope'"),
        ("<x:elemnt name='r'/>".to_owned(), "'elemnt'"),
        ("<x:element name='r' typ='x:int'/>".to_owned(), "'typ'"),
        ("<x:element name='r'/><x:element name='r'/>".to_owned(), "twice"),
        ("<x:element name='r' type='x:int' default='a'/>".to_owned(), "xs:int"),
        ("<x:element name='r'><x:key name='k'/></x:element>".to_owned(), "xs:key is not supported"),
        ("<x:element name='r' substitutionGroup='r'/>".to_owned(), "itself"),
        ("<x:simpleType name='s'><x:list itemType='s'/></x:simpleType>".to_owned(), "itself"),
        ("<x:group name='g'><x:choice><x:group ref='g'/></x:choice></x:group>".to_owned(), "itself"),
        (root("<x:sequence minOccurs='2'/>"), "minOccurs"),
        (restriction("<x:length value='1'/>"), "does not apply"),
        (restriction("<x:pattern value='[a'/>"), "malformed"),
        (restriction(&format!("<x:pattern value='{}{}'/>", "(".repeat(3000), ")".repeat(3000))), "malformed"),
    ] {
        assert!(refusal(&content).contains(reason), "{}", refusal(&content));
    }
}

#[test]
fn a_schema_location_is_never_read() {
    let path = std::env::temp_dir().join(format!("duologue-{}.xsd", uuid::Uuid::new_v4()));
    std::fs::write(&path, schema("targetNamespace='o'", "<x:element name='far'/>")).unwrap();
    let import = format!("<x:import namespace='o' schemaLocation='{}'/>", path.display());
    let included = refusal(&format!("<x:include schemaLocation='{}'/>", path.display()));
    let imported = refusal(&(import.clone() + &root("<x:sequence><x:element xmlns:o='o' ref='o:far'/></x:sequence>")));
    let hinted =
        problem(&compiled(&import), &format!("<far xmlns='o' {XSI} xsi:schemaLocation='o {}'/>", path.display()));
    std::fs::remove_file(path).unwrap();
    assert!(included.contains("xs:include is not supported"));
    assert!(imported.contains("not declared in the collection"));
    assert!(hinted.unwrap().contains("declares no element 'far'"));
}

#[test]
fn costly_schemas_and_documents_come_to_an_end() {
    let recursive = compiled(&root("<x:sequence minOccurs='0'><x:element ref='r'/></x:sequence>"));
    let nested = |depth: usize| "<r>".repeat(depth) + &"</r>".repeat(depth);
    assert_eq!(problem(&recursive, &nested(128)), None);
    assert!(problem(&recursive, &nested(100_000)).unwrap().contains("deep"));

    let huge =
        "<x:sequence minOccurs='4000000000' maxOccurs='9000000000'><x:element name='a' minOccurs='0'/></x:sequence>";
    check(&root(huge), ">|><a/><a/>", "><b/>");
    let run = "a".repeat(5000);
    check_values("string", "<x:pattern value='((a*)*|a+)*b'/>", &format!("{run}b"), &run);

    let doubling = |n: usize| {
        let half = format!("<x:group ref='g{}'/>", n + 1);
        format!("<x:group name='g{n}'><x:sequence>{half}{half}</x:sequence></x:group>")
    };
    let groups = (0..28).map(doubling).collect::<String>() + "<x:group name='g28'><x:sequence/></x:group>";
    assert!(refusal(&groups).contains("too many steps"));
    let link = |n: usize| format!("<x:simpleType name='s{}'><x:restriction base='s{n}'/></x:simpleType>", n + 1);
    let first = "<x:simpleType name='s0'><x:restriction base='x:int'/></x:simpleType>".to_owned();
    assert!(refusal(&(first + &(0..1000).map(link).collect::<String>())).contains("deep"));
}
