//! The contents of `CustomListItems`, for the containers that only a loop can walk. Each ends after `length` items.

use crate::library::Entries;

fn item(entries: Entries, key: &str, value: &str) -> String {
    match entries {
        Entries::Keys => format!("<Item>{key}</Item>"),
        Entries::ByKey => format!("<Item Name=\"{{{key}}}\">{value}</Item>"),
        Entries::Pairs => format!(
            "<Item Name=\"key {{length - left,d}}\">{key}</Item><Item Name=\"value {{length - left,d}}\">{value}</Item>"
        ),
    }
}

/// The element that says how many items there are.
fn size(entries: Entries) -> &'static str {
    if entries == Entries::Pairs { "<Size>2 * length</Size>" } else { "<Size>length</Size>" }
}

pub fn swiss_table(entries: Entries) -> String {
    let item = item(entries, "entries[-1 - i].key", "entries[-1 - i].value");
    let size = size(entries);
    format!(
        r#"
<Variable Name="i" InitialValue="(__int64)0"/>
<Variable Name="left" InitialValue="length"/>
{size}
<Loop Condition="left != 0 &amp;&amp; i &lt;= mask">
  <If Condition="control[i] &lt; 0x80">{item}<Exec>left--</Exec></If>
  <Exec>i++</Exec>
</Loop>
"#
    )
}

/// `level` is how far `node` is above the leaves.
pub fn b_tree(entries: Entries) -> String {
    let item = item(entries, "node->keys[i]", "node->values[i]");
    let size = size(entries);
    format!(
        r#"
<Variable Name="node" InitialValue="root"/>
<Variable Name="level" InitialValue="height"/>
<Variable Name="i" InitialValue="0"/>
<Variable Name="left" InitialValue="length"/>
{size}
<Loop Condition="left != 0">
  <Loop Condition="level != 0"><Exec>node = node->edges[i]</Exec><Exec>i = 0</Exec><Exec>level--</Exec></Loop>
  <Loop Condition="i &gt;= node->length &amp;&amp; level &lt; height">
    <Exec>i = node->index</Exec><Exec>node = node->parent</Exec><Exec>level++</Exec>
  </Loop>
  <Break Condition="i &gt;= node->length"/>
  {item}
  <Exec>i++</Exec><Exec>left--</Exec>
</Loop>
"#
    )
}

pub fn go_map(entries: Entries) -> String {
    let item = item(entries, "groups[g].slots[s].key", "groups[g].slots[s].value");
    let size = size(entries);
    format!(
        r#"
<Variable Name="t" InitialValue="0"/>
<Variable Name="g" InitialValue="0"/>
<Variable Name="s" InitialValue="0"/>
<Variable Name="groups" InitialValue="small"/>
<Variable Name="count" InitialValue="(unsigned __int64)1"/>
<Variable Name="left" InitialValue="length"/>
{size}
<Loop Condition="left != 0 &amp;&amp; (t == 0 || t &lt; table_count)">
  <If Condition="table_count != 0">
    <Exec>groups = tables[t]->groups</Exec>
    <Exec>count = tables[t]->index == t ? tables[t]->mask + 1 : 0</Exec>
  </If>
  <Exec>g = 0</Exec>
  <Loop Condition="left != 0 &amp;&amp; g &lt; count">
    <Exec>s = 0</Exec>
    <Loop Condition="left != 0 &amp;&amp; s &lt; sizeof(groups->control)">
      <If Condition="groups[g].control[s] &lt; 0x80">{item}<Exec>left--</Exec></If>
      <Exec>s++</Exec>
    </Loop>
    <Exec>g++</Exec>
  </Loop>
  <Exec>t++</Exec>
</Loop>
"#
    )
}
