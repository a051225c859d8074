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
<Type Name="std::map&lt;*&gt;">
  <AlternativeType Name="std::multimap&lt;*&gt;"/>
  <AlternativeType Name="std::set&lt;*&gt;"/>
  <AlternativeType Name="std::multiset&lt;*&gt;"/>
  <DisplayString>{{ size={_M_t._M_impl._M_node_count,d} }}</DisplayString>
  <Expand>
    <TreeItems Optional="true">
      <Size>_M_t._M_impl._M_node_count</Size>
      <HeadPointer>_M_t.__root</HeadPointer>
      <LeftPointer>left</LeftPointer>
      <RightPointer>right</RightPointer>
      <ValueNode>value</ValueNode>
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
<Type Name="std::unique_ptr&lt;*&gt;">
  <DisplayString Condition="__pointer == 0" Optional="true">empty</DisplayString>
  <DisplayString Optional="true">unique_ptr {*__pointer}</DisplayString>
  <Expand>
    <ExpandedItem Condition="__pointer != 0" Optional="true">__pointer</ExpandedItem>
  </Expand>
</Type>
