<Type Name="ref$&lt;str$&gt;">
  <AlternativeType Name="ref_mut$&lt;str$&gt;"/>
  <AlternativeType Name="alloc::boxed::Box&lt;str,*&gt;"/>
  <DisplayString Condition="length == 0">""</DisplayString>
  <DisplayString>{(char*)data_ptr,[length]s8}</DisplayString>
  <StringView>(char*)data_ptr,[length]s8</StringView>
</Type>
<Type Name="ref$&lt;slice2$&lt;*&gt; &gt;">
  <AlternativeType Name="ref_mut$&lt;slice2$&lt;*&gt; &gt;"/>
  <DisplayString>{{ len={length,d} }}</DisplayString>
  <Expand>
    <ArrayItems><Size>length</Size><ValuePointer>data_ptr</ValuePointer></ArrayItems>
  </Expand>
</Type>
<Type Name="alloc::string::String">
  <DisplayString Condition="vec.len == 0">""</DisplayString>
  <DisplayString>{(char*)vec.RAW_VEC_POINTER,[vec.len]s8}</DisplayString>
  <StringView>(char*)vec.RAW_VEC_POINTER,[vec.len]s8</StringView>
</Type>
<Type Name="alloc::vec::Vec&lt;*&gt;">
  <DisplayString>{{ len={len,d} }}</DisplayString>
  <Expand>
    <ArrayItems><Size>len</Size><ValuePointer>ELEMENT_CAST RAW_VEC_POINTER</ValuePointer></ArrayItems>
  </Expand>
</Type>
<!-- In a cast, the name would mean C's char. -->
<Type Name="alloc::vec::Vec&lt;char,*&gt;">
  <DisplayString>{{ len={len,d} }}</DisplayString>
  <Expand>
    <ArrayItems><Size>len</Size><ValuePointer>(unsigned int*)RAW_VEC_POINTER</ValuePointer></ArrayItems>
  </Expand>
</Type>
