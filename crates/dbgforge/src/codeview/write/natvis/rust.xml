<Type Name="ref$&lt;slice2$&lt;*&gt; &gt;">
  <AlternativeType Name="ref_mut$&lt;slice2$&lt;*&gt; &gt;"/>
  <DisplayString>{{ len={length,d} }}</DisplayString>
  <Expand>
    <ArrayItems><Size>length</Size><ValuePointer>data_ptr</ValuePointer></ArrayItems>
  </Expand>
</Type>
<Type Name="alloc::vec::Vec&lt;*&gt;">
  <DisplayString>{{ len={len,d} }}</DisplayString>
  <Expand>
    <ArrayItems Optional="true"><Size>len</Size><ValuePointer>__elements</ValuePointer></ArrayItems>
  </Expand>
</Type>
