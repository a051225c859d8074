<Type Name="slice&lt;*&gt;">
  <DisplayString>{{ len={len,d} }}</DisplayString>
  <Expand>
    <ArrayItems><Size>len</Size><ValuePointer>array</ValuePointer></ArrayItems>
  </Expand>
</Type>
