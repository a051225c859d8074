<Type Name="std::__cxx11::basic_string&lt;char,*&gt;">
  <DisplayString Condition="_M_string_length == 0">""</DisplayString>
  <DisplayString>{_M_dataplus._M_p,[_M_string_length]s8}</DisplayString>
  <StringView>_M_dataplus._M_p,[_M_string_length]s8</StringView>
</Type>
<Type Name="std::__cxx11::basic_string&lt;wchar_t,*&gt;">
  <AlternativeType Name="std::__cxx11::basic_string&lt;char16_t,*&gt;"/>
  <DisplayString Condition="_M_string_length == 0">""</DisplayString>
  <DisplayString>{_M_dataplus._M_p,[_M_string_length]su}</DisplayString>
  <StringView>_M_dataplus._M_p,[_M_string_length]su</StringView>
</Type>
<Type Name="std::basic_string_view&lt;char,*&gt;">
  <DisplayString Condition="_M_len == 0">""</DisplayString>
  <DisplayString>{_M_str,[_M_len]s8}</DisplayString>
</Type>
<Type Name="std::vector&lt;*&gt;">
  <DisplayString>{{ size={_M_impl._M_finish - _M_impl._M_start,d} }}</DisplayString>
  <Expand>
    <ArrayItems><Size>_M_impl._M_finish - _M_impl._M_start</Size><ValuePointer>_M_impl._M_start</ValuePointer></ArrayItems>
  </Expand>
</Type>
<Type Name="std::vector&lt;bool,*&gt;">
  <DisplayString>{{ size={(_M_impl._M_finish._M_p - _M_impl._M_start._M_p) * 32 + _M_impl._M_finish._M_offset,d} }}</DisplayString>
  <Expand>
    <IndexListItems>
      <Size>(_M_impl._M_finish._M_p - _M_impl._M_start._M_p) * 32 + _M_impl._M_finish._M_offset</Size>
      <ValueNode>((_M_impl._M_start._M_p[$i / 32] &gt;&gt; ($i % 32)) &amp; 1) != 0</ValueNode>
    </IndexListItems>
  </Expand>
</Type>
<Type Name="std::pair&lt;*&gt;">
  <DisplayString>({first}, {second})</DisplayString>
  <Expand><Item Name="first">first</Item><Item Name="second">second</Item></Expand>
</Type>
<!-- A node's value follows its links. -->
<Type Name="std::map&lt;*,*,*,std::allocator&lt;*&gt; &gt;">
  <AlternativeType Name="std::multimap&lt;*,*,*,std::allocator&lt;*&gt; &gt;"/>
  <DisplayString>{{ size={_M_t._M_impl._M_node_count,d} }}</DisplayString>
  <Expand>
    <TreeItems>
      <Size>_M_t._M_impl._M_node_count</Size>
      <HeadPointer>_M_t._M_impl._M_header._M_parent</HeadPointer>
      <LeftPointer>_M_left</LeftPointer>
      <RightPointer>_M_right</RightPointer>
      <ValueNode>*($T4*)(this + 1)</ValueNode>
    </TreeItems>
  </Expand>
</Type>
<Type Name="std::set&lt;*&gt;">
  <AlternativeType Name="std::multiset&lt;*&gt;"/>
  <DisplayString>{{ size={_M_t._M_impl._M_node_count,d} }}</DisplayString>
  <Expand>
    <TreeItems>
      <Size>_M_t._M_impl._M_node_count</Size>
      <HeadPointer>_M_t._M_impl._M_header._M_parent</HeadPointer>
      <LeftPointer>_M_left</LeftPointer>
      <RightPointer>_M_right</RightPointer>
      <ValueNode>*($T1*)(this + 1)</ValueNode>
    </TreeItems>
  </Expand>
</Type>
<Type Name="std::shared_ptr&lt;*&gt;">
  <DisplayString Condition="_M_ptr == 0">empty</DisplayString>
  <DisplayString>shared_ptr {*_M_ptr}</DisplayString>
  <Expand>
    <Item Name="[owners]" Condition="_M_refcount._M_pi != 0">_M_refcount._M_pi->_M_use_count</Item>
    <ExpandedItem Condition="_M_ptr != 0">_M_ptr</ExpandedItem>
  </Expand>
</Type>
<Type Name="std::weak_ptr&lt;*&gt;">
  <DisplayString Condition="_M_refcount._M_pi == 0">empty</DisplayString>
  <DisplayString Condition="_M_refcount._M_pi->_M_use_count == 0">expired</DisplayString>
  <DisplayString>weak_ptr {*_M_ptr}</DisplayString>
  <Expand>
    <ExpandedItem Condition="_M_refcount._M_pi != 0 ? _M_refcount._M_pi->_M_use_count != 0 : false">_M_ptr</ExpandedItem>
  </Expand>
</Type>
<!-- The pointer is the last word: a deleter with state comes before it. -->
<Type Name="std::unique_ptr&lt;*&gt;">
  <DisplayString Condition="((void**)(this + 1))[-1] == 0">empty</DisplayString>
  <DisplayString>unique_ptr {*(($T1**)(this + 1))[-1]}</DisplayString>
  <Expand>
    <ExpandedItem Condition="((void**)(this + 1))[-1] != 0">(($T1**)(this + 1))[-1]</ExpandedItem>
  </Expand>
</Type>
