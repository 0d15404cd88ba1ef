; Installs for one user, with no administrator. installers/windows.py defines VERSION, NUMBERS, MIB, PYTHON_DLL,
; OUTPUT and perhaps SIGN, and writes the two lists of files.

Unicode true
ManifestDPIAware true
RequestExecutionLevel user
SetCompressor zlib
AllowSkipFiles off

!include FileFunc.nsh
!include MUI2.nsh
!include WinVer.nsh
!include x64.nsh

!define KEY "Software\Microsoft\Windows\CurrentVersion\Uninstall\Tokenglass"
; Exit statuses, beside NSIS's own 1 (cancelled) and 2 (failed).
!define RUNNING 3
!define NO_ROOM 4

Name "Tokenglass"
OutFile "${OUTPUT}"
InstallDir "$LOCALAPPDATA\Programs\Tokenglass"
InstallDirRegKey HKCU "${KEY}" InstallLocation
BrandingText "Tokenglass ${VERSION}"
VIProductVersion "${NUMBERS}"
VIAddVersionKey ProductName "Tokenglass"
VIAddVersionKey FileDescription "Tokenglass Setup"
VIAddVersionKey FileVersion "${VERSION}"
VIAddVersionKey LegalCopyright "The Tokenglass authors"

!ifdef SIGN
  !finalize '${SIGN} "%1"' = 0
  !uninstfinalize '${SIGN} "%1"' = 0
!endif

!define MUI_ICON tokenglass.ico
!define MUI_UNICON tokenglass.ico
!define MUI_PAGE_HEADER_TEXT "Install Tokenglass"
!define MUI_PAGE_HEADER_SUBTEXT "An offline chat that shows how each token is made."
!define MUI_DIRECTORYPAGE_TEXT_TOP "Tokenglass will be installed for you alone, with a small language model. It needs \
  no administrator and no network.$\n$\nIf you have it already, your chats, settings and models are kept."
!define MUI_DIRECTORYPAGE_VERIFYONLEAVE
!define MUI_PAGE_CUSTOMFUNCTION_LEAVE Prepare
!insertmacro MUI_PAGE_DIRECTORY
!insertmacro MUI_PAGE_INSTFILES
!define MUI_FINISHPAGE_TITLE "Tokenglass is installed"
!define MUI_FINISHPAGE_TEXT "You will find it in the Start menu."
!define MUI_FINISHPAGE_RUN "$INSTDIR\tokenglassw.exe"
!insertmacro MUI_PAGE_FINISH

!define MUI_COMPONENTSPAGE_NODESC
!define MUI_COMPONENTSPAGE_TEXT_TOP "Your chats, settings and downloaded models are kept, unless you tick them below."
!insertmacro MUI_UNPAGE_COMPONENTS
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

; In a silent run this ends with the status. Otherwise the user stays on the page, and can try again.
!macro Refuse status message
  MessageBox MB_OK|MB_ICONEXCLAMATION "${message}" /SD IDOK
  ${If} ${Silent}
    SetErrorLevel ${status}
    Quit
  ${EndIf}
  Abort
!macroend

; Windows lets nobody write to a library that a running program has loaded.
!macro RefuseIfRunning folder
  ${If} ${FileExists} "${folder}\${PYTHON_DLL}"
    ClearErrors
    FileOpen $0 "${folder}\${PYTHON_DLL}" a
    ${If} ${Errors}
      !insertmacro Refuse ${RUNNING} "Tokenglass is running. Close it, then try again."
    ${EndIf}
    FileClose $0
  ${EndIf}
!macroend

Var Previous

Function .onInit
  ${IfNot} ${AtLeastWin10}
  ${OrIfNot} ${RunningX64}
    !insertmacro Refuse 2 "Tokenglass needs the 64-bit version of Windows 10 or later."
  ${EndIf}
  ReadRegStr $Previous HKCU "${KEY}" InstallLocation
FunctionEnd

; Whatever can go wrong is found here, before an earlier version is touched.
Function Prepare
  !insertmacro RefuseIfRunning $INSTDIR
  ${If} $Previous != ""
    !insertmacro RefuseIfRunning $Previous
  ${EndIf}
  ClearErrors
  CreateDirectory $INSTDIR
  GetTempFileName $0 $INSTDIR
  ${If} ${Errors}
    !insertmacro Refuse 2 "Setup cannot write to $INSTDIR. Choose another folder."
  ${EndIf}
  Delete $0
  System::Call 'kernel32::GetDiskFreeSpaceEx(t "$INSTDIR", *l .r1, p 0, p 0) i .r0'
  RMDir $INSTDIR
  System::Int64Op $1 / 1048576
  Pop $1
  ${If} $Previous == $INSTDIR
  ${AndIf} ${FileExists} "$Previous\Uninstall.exe"
    ReadRegDWORD $2 HKCU "${KEY}" EstimatedSize
    IntOp $2 $2 / 1024
    IntOp $1 $1 + $2
  ${EndIf}
  ${If} $0 <> 0
  ${AndIf} $1 < ${MIB}
    !insertmacro Refuse ${NO_ROOM} "Tokenglass needs ${MIB} MB, and this disk has room for $1 MB. Free some space, \
      or choose a folder on another disk."
  ${EndIf}
FunctionEnd

Section
  ${If} ${Silent}
    Call Prepare
  ${EndIf}
  ; Only the earlier version's uninstaller knows that version's files.
  ${If} $Previous != ""
  ${AndIf} ${FileExists} "$Previous\Uninstall.exe"
    DetailPrint "Removing the earlier version"
    ExecWait '"$Previous\Uninstall.exe" /S _?=$Previous'
    Delete "$Previous\Uninstall.exe"
    RMDir $Previous
  ${EndIf}

  ; The uninstaller comes first, so that an install which is cut short can be removed.
  SetOutPath $INSTDIR
  WriteUninstaller "$INSTDIR\Uninstall.exe"
  WriteRegStr HKCU "${KEY}" DisplayName "Tokenglass"
  WriteRegStr HKCU "${KEY}" DisplayVersion "${VERSION}"
  WriteRegStr HKCU "${KEY}" DisplayIcon "$INSTDIR\tokenglassw.exe"
  WriteRegStr HKCU "${KEY}" Publisher "The Tokenglass authors"
  WriteRegStr HKCU "${KEY}" InstallLocation $INSTDIR
  WriteRegStr HKCU "${KEY}" UninstallString '"$INSTDIR\Uninstall.exe"'
  WriteRegStr HKCU "${KEY}" QuietUninstallString '"$INSTDIR\Uninstall.exe" /S'
  WriteRegDWORD HKCU "${KEY}" NoModify 1
  WriteRegDWORD HKCU "${KEY}" NoRepair 1
  DetailPrint "Copying Tokenglass and its model"
  SetDetailsPrint none ; Naming thousands of files takes longer than copying them.
  !include /CHARSET=UTF8 install.nsh
  IntOp $0 ${MIB} * 1024
  WriteRegDWORD HKCU "${KEY}" EstimatedSize $0

  SetOutPath $PROFILE ; Where the shortcuts start, so that nothing is saved into the install folder.
  CreateShortcut "$SMPROGRAMS\Tokenglass.lnk" "$INSTDIR\tokenglassw.exe"
  CreateShortcut "$SMPROGRAMS\Tokenglass command line.lnk" "$SYSDIR\cmd.exe" \
    '/k set "PATH=$INSTDIR;%PATH%" && tokenglass --help'
SectionEnd

Section "un.Tokenglass"
  SectionIn RO
  SetDetailsPrint none
  !include /CHARSET=UTF8 uninstall.nsh
  Delete "$INSTDIR\Uninstall.exe"
  RMDir $INSTDIR
  Delete "$SMPROGRAMS\Tokenglass.lnk"
  Delete "$SMPROGRAMS\Tokenglass command line.lnk"
  DeleteRegKey HKCU "${KEY}"
SectionEnd

Section /o "un.My chats, settings and downloaded models" Data
  RMDir /r "$LOCALAPPDATA\tokenglass"
SectionEnd

Function un.onInit
  !insertmacro RefuseIfRunning $INSTDIR
  ${GetParameters} $0
  ${If} $0 == "/S /PURGE"
  ${OrIf} $0 == "/PURGE /S"
    !insertmacro SelectSection ${Data}
  ${EndIf}
FunctionEnd
