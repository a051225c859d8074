<Type Name="string">
  <DisplayString Condition="len == 0">""</DisplayString>
  <DisplayString>{(char*)str,[len]s8}</DisplayString>
  <StringView>(char*)str,[len]s8</StringView>
</Type>
<Type Name="slice&lt;*&gt;">
  <DisplayString>{{ len={len,d} }}</DisplayString>
  <Expand>
    <ArrayItems><Size>len</Size><ValuePointer>array</ValuePointer></ArrayItems>
  </Expand>
</Type>
